"""Ultralytics at its best on a CPU: YOLOv5n from its COCO backbone and neck.

python yolo_train.py train DATA.yaml WEIGHTS.safetensors OUT SETTINGS_AS_JSON
python yolo_train.py detect DATA.yaml OUT SETTINGS_AS_JSON
"""

import json
import os
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from ultralytics import YOLO, settings

settings.update(sync=False)


def all_cores(_):
    torch.set_num_threads(len(os.sched_getaffinity(0)))  # left alone, it spares one


def train(data, weights, out, options):
    def start(trainer):
        loaded = trainer.model.load_state_dict(load_file(weights), strict=False)
        assert not loaded.unexpected_keys
        trainer.ema.ema.load_state_dict(trainer.model.state_dict())

    model = YOLO("yolov5n.yaml")
    if weights:
        model.add_callback("on_pretrain_routine_end", start)
    model.add_callback("on_train_start", all_cores)
    quick = {"cache": "ram", "channels_last": True, "nbs": 16, "close_mosaic": 5}
    spared = {"val": False, "plots": False}  # it validates after the last epoch only
    model.train(data=data, save_dir=out, **quick | spared | json.loads(options))


def detect(data, out, options):
    """Leaves `OUT/scored/predictions.json`, by its validator, which scores above `predict`."""
    model = YOLO(Path(out, "weights/best.pt"))
    model.add_callback("on_val_start", all_cores)
    size = json.loads(options)["imgsz"]
    model.val(
        data=data, split="test", imgsz=size, save_json=True, plots=False, save_dir=f"{out}/scored"
    )


{"train": train, "detect": detect}[sys.argv[1]](*sys.argv[2:])
