"""The peer for video: OpenCV 4's plain loop, with its postprocessing in NumPy. Takes CFG IN OUT."""

import sys
from pathlib import Path

import cv2
import numpy as np

cfg, source, out = sys.argv[1:]
network = cv2.dnn.readNetFromDarknet(cfg, str(Path(cfg).with_suffix(".weights")))
names = Path(cfg).with_name("coco.names").read_text().splitlines()
capture, heads = cv2.VideoCapture(source), network.getUnconnectedOutLayersNames()
size = [int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]
writer = cv2.VideoWriter(out, cv2.VideoWriter.fourcc(*"mp4v"), capture.get(cv2.CAP_PROP_FPS), size)
while (frame := capture.read()[1]) is not None:
    network.setInput(cv2.dnn.blobFromImage(frame, 1 / 255, (320, 320), swapRB=True))
    rows = np.concatenate(network.forward(heads))
    rows = rows[rows[:, 4] > 0.25]
    labels, scores = rows[:, 5:].argmax(1), rows[:, 5:].max(1)
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]]) * (size * 2)
    for i in cv2.dnn.NMSBoxesBatched(boxes, scores, labels, 0.25, 0.45):
        box = boxes[i].astype(int).tolist()
        cv2.rectangle(frame, box, (0, 255, 0), 2)
        cv2.putText(frame, f"{names[labels[i]]} {scores[i]:.2f}", box[:2], 0, 0.5, (0, 255, 0))
    writer.write(frame)
writer.release()
