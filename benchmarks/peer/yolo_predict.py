"""Ultralytics' side of the prediction races.

python yolo_predict.py export WEIGHTS SETTINGS_AS_JSON
python yolo_predict.py time EXPORTED SETTINGS_AS_JSON FOLDER...
python yolo_predict.py detect EXPORTED SETTINGS_AS_JSON PICTURE...
"""

import json
import sys
from pathlib import Path

from stopwatch import report
from ultralytics import YOLO, settings

settings.update(sync=False)
job, file, options, *sources = sys.argv[1:]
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
for source in sources:
    if job == "time":
        report(source, one, many)
        continue
    for x1, y1, x2, y2, score, label in model(source, conf=0.001, **fixed)[0].boxes.data.tolist():
        row = {"image_id": Path(source).stem, "category_id": int(label) + 1, "score": score}
        print(json.dumps(row | {"bbox": [x1, y1, x2 - x1, y2 - y1]}))
