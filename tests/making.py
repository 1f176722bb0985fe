"""Test data, written without onelook's own writers."""

import hashlib
import json
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

from onelook import Detections

NAMES = ("红 block", "<b>blue</b>")
TINY = {"backbone": "test_resnet", "backbone_weights": "none", "size": 128}
TINY_FLAGS = ["--backbone", "test_resnet", "--backbone-weights", "none", "--size", "64"]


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


def scene(rng, size):
    """Pixels, and (label, box) of one block in each half of the picture."""
    grey = rng.integers(70, 190, (8, 8), np.uint8)
    pixels = np.array(Image.fromarray(grey).resize(size).convert("RGB"))
    objects = []
    for half in range(2):
        label, (width, height) = int(rng.integers(2)), rng.integers(28, 52, 2).tolist()
        x = half * size[0] // 2 + int(rng.integers(size[0] // 2 - width))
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
