"""Test data, written without onelook's own writers."""

import hashlib
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from xml.sax.saxutils import escape

import numpy as np
import torch
from PIL import Image

from onelook import Detections
from onelook.core.options import ModelOptions
from onelook.darknet.cfg import read_cfg
from onelook.darknet.layout import lay_out
from onelook.models.assemble import assemble
from onelook.models.base import Targets

NAMES = ("红 block", "<b>blue</b>")
TINY = {"backbone": "test_resnet", "backbone_weights": "none", "size": 128}
QUICK = TINY | {"size": 64, "epochs": 1}
TINY_FLAGS = ["--backbone", "test_resnet", "--backbone-weights", "none", "--size", "64"]

_YOLO = """[convolutional]
filters=21
size=1
activation=linear
[yolo]
mask={}
anchors=10,10, 12,16, 16,12, 20,20, 24,30, 30,24
classes=2
num=6
"""
SMALL_CFG = f"""[net]
width=64
height=64
channels=3
[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky
[convolutional]
filters=16
size=3
pad=1
activation=mish
stride=2
[maxpool]
size=3
stride=1
[convolutional]
filters=16
size=3
stride=2
pad=1
activation=leaky
{_YOLO.format("3,4,5")}[route]
layers=3
[upsample]
stride=2
[route]
layers=-1,2
[convolutional]
batch_normalize=1
filters=16
size=1
activation=leaky
{_YOLO.format("0,1,2")}"""


def write(path, content, encoding="utf-8", **saving):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, **saving)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_bytes(text.encode(encoding))
    return path


def texture(seed, size=(100, 80)):
    """A smooth picture that no other seed resembles."""
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def scene(rng, size, count=2):
    """Pixels, and (label, box) of `count` blocks side by side in the picture."""
    grey = rng.integers(70, 190, (8, 8), np.uint8)
    pixels = np.array(Image.fromarray(grey).resize(size).convert("RGB"))
    objects = []
    for part in range(count):
        label, (width, height) = int(rng.integers(2)), rng.integers(28, 52, 2).tolist()
        x = part * size[0] // count + int(rng.integers(size[0] // count - width))
        y = int(rng.integers(size[1] - height))
        pixels[y : y + height, x : x + width] = [(230, 30, 30), (30, 30, 230)][label]
        objects.append((label, (x, y, x + width, y + height)))
    return pixels, objects


def voc_xml(objects, size=(100, 80), filename="elsewhere.jpg"):
    """Each object is (name, box), or (name, box, more XML)."""
    body = "".join(
        f"<object><name>{escape(name)}</name>{''.join(more)}<bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, (x1, y1, x2, y2), *more in objects
    )
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation><filename>{escape(filename)}</filename>{declared}\n{body}</annotation>"


def coco_json(images, categories, size=(100, 80)):
    """`images` is {file name: [(category id, xywh), ...]} and `categories` is {id: name}."""
    boxes = [(i, *item) for i, items in enumerate(images.values(), 1) for item in items]
    return {
        "images": [
            {"id": i, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in enumerate(images, 1)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in categories.items()],
        "annotations": [
            {"id": n, "image_id": i, "category_id": category, "bbox": list(box)}
            for n, (i, category, box) in enumerate(boxes, 1)
        ],
    }


def boxes_of(dataset):
    """{picture: [(class name, box), ...]}, rounded to a hundredth of a pixel."""
    return {
        sample.name: [
            (name, tuple(round(v, 2) for v in box))
            for name, box in zip(sample.truth.names, sample.truth.boxes.tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def kinds(dataset):
    return sorted(problem.kind for problem in dataset.problems)


def one_class(boxes, scores=None, **flags):
    scores = None if scores is None else np.array(scores, float)
    flags = {name: np.array(values, bool) for name, values in flags.items()}
    return Detections(np.array(boxes), np.zeros(len(boxes)), ("thing",), scores, **flags)


def tree_hash(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


def file_size(layers):
    """Of their .weights file."""
    return 20 + 4 * sum(layer.floats for layer in layers)


def random_weights(cfg, path, seed=0, gain=1):
    """A .weights file under which the signal neither dies nor explodes."""
    rng, parts = np.random.default_rng(seed), [np.array([0, 2, 0, 9, 0], "<i4")]
    layers = lay_out(read_cfg(cfg))
    for layer, after in zip(layers, [*layers[1:], layers[-1]], strict=True):
        for name, shape in layer.tensors.items():
            values = rng.random(shape, "f") - 0.5
            if name in ("norm.weight", "norm.running_var"):
                values = 1 + 0.6 * values
            elif name.endswith("weight"):
                damped = 0.3 if after.section.kind == "shortcut" else 1
                values *= damped * gain * (21 / values[0].size) ** 0.5
            parts.append(values.astype("<f4") * (1 if "weight" in name or "var" in name else 0.4))
    return write(path, b"".join(part.tobytes() for part in parts))


def assembled(model, samples=(), **options):
    """For the classes a and b, and from random weights unless `weights` is given."""
    return assemble(model, ("a", "b"), ModelOptions(**{"weights": "none"} | options), samples)


def targets(boxes, labels, pictures, crowds=()):
    boxes, crowds = (torch.tensor(np.array(v), dtype=torch.float32) for v in (boxes, crowds))
    whole = (torch.tensor(v, dtype=torch.long) for v in (labels, pictures))
    return Targets(boxes.view(-1, 4), *whole, crowds.view(-1, 5))


def of_kind(run, kind):
    return [event for event in run.events() if event["event"] == kind]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(*arguments, **variables):
    """A command that listens, in a process of its own. Gives its address and the process."""
    command = [sys.executable, "-m", "onelook", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, encoding="utf-8", env=os.environ | variables
    ) as process:
        try:
            said = []
            while not (match := re.search(r"http://\S+", line := process.stderr.readline())):
                said.append(line)
                assert line, said
            yield match[0], process
        finally:
            process.terminate()
            said = process.stderr.read()
            assert "Traceback" not in said, said
