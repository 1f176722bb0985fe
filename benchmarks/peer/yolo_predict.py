"""Ultralytics' side of the prediction races.

python yolo_predict.py export WEIGHTS SETTINGS_AS_JSON
python yolo_predict.py time EXPORTED SETTINGS_AS_JSON FOLDER...
"""

import json
import sys
from pathlib import Path

from stopwatch import report
from ultralytics import YOLO, settings

settings.update(sync=False)
job, file, options, *folders = sys.argv[1:]
model, options = YOLO(file, task="detect"), json.loads(options)
fixed = {"imgsz": options["imgsz"], "batch": options.get("batch", 1), "verbose": False}


def one(file):
    return model(file, **fixed)[0].boxes.xyxy


def many(files):
    if fixed["batch"] == 1:
        return [one(file) for file in files]
    # From a list of files it would read with Pillow, which is slower.
    (listing := Path(file).with_name("pictures.txt")).write_text("\n".join(files))
    return [found.boxes.xyxy for found in model(str(listing), stream=True, **fixed)]


if job == "export":
    print(Path(model.export(**options)).absolute())
for folder in folders:
    report(folder, one, many)
