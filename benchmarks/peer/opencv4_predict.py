"""OpenCV 4's side of the Darknet race. Takes CFG SIDE FOLDER."""

import sys
from pathlib import Path

import cv2
import numpy as np
from stopwatch import report

cfg, side, folder = sys.argv[1:]
network = cv2.dnn.readNetFromDarknet(cfg, str(Path(cfg).with_suffix(".weights")))
heads = network.getUnconnectedOutLayersNames()


def one(file):
    pixels = cv2.imread(file)
    network.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255, (int(side),) * 2, swapRB=True))
    rows = np.concatenate([rows[rows[:, 4] > 0.25] for rows in network.forward(heads)])
    labels, scores = rows[:, 5:].argmax(1), rows[:, 5:].max(1)
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]]) * (pixels.shape[1::-1] * 2)
    return boxes[list(cv2.dnn.NMSBoxesBatched(boxes, scores, labels, 0.25, 0.45))]


report(folder, one, lambda files: [one(file) for file in files])
