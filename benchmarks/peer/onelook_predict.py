"""onelook's side of the prediction races. Takes MODEL PRECISION FOLDER..."""

import sys

from stopwatch import report

import onelook

model, precision, *folders = sys.argv[1:]
detector = onelook.Detector.load(model, precision=precision)
for folder in folders:
    report(folder, detector, lambda files: list(detector.stream(files)))
