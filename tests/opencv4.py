"""The oracle for Darknet files. Runs in a process of its own, with OpenCV 4 first on its path.

Takes a cfg, its weights, an .npy of RGB inputs, and an .npy to write each input's outputs to.
"""

import sys

import cv2
import numpy as np

assert cv2.__version__.startswith("4."), cv2.__version__
cfg, weights, inputs, out = sys.argv[1:]
with open(cfg, "rb") as text, open(weights, "rb") as values:
    # Without a `thresh` of its own, each head zeroes scores below 0.2.
    described = text.read().replace(b"thresh=.6", b"").replace(b"thresh = .6", b"")
    for head in (b"[yolo]", b"[region]"):
        described = described.replace(b"\nthresh=0.6", b"").replace(head, head + b"\nthresh=0")
    network = cv2.dnn.readNetFromDarknet(
        *(np.frombuffer(b, "B") for b in (described, values.read()))
    )
network.enableWinograd(False)
results = []
for pixels in np.load(inputs):
    network.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255))
    outputs = network.forward(network.getUnconnectedOutLayersNames())
    results.append(np.concatenate(outputs) if outputs[0].ndim == 2 else outputs[0])
np.save(out, np.stack(results))
