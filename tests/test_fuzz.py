"""Whatever a file holds, each parser gives a result or onelook's own error.

ONELOOK_FUZZ_EXAMPLES raises the number of examples, for a longer search.
"""

import json
import os
import re
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onelook
from onelook import Detector, OnelookError
from onelook.core.config import Config, parse_config
from onelook.core.spec import ModelSpec
from onelook.darknet.cfg import parse_cfg
from onelook.darknet.layout import lay_out
from onelook.darknet.model import DarknetModel, spec_of
from onelook.darknet.tree import depths, read_tree
from onelook.darknet.weights import read_weights
from onelook.data.check import check
from onelook.data.write import convert

from .making import SMALL_CFG, file_size, texture, write
from .test_labels import EACH_FORMAT, PICTURE

many = settings(max_examples=int(os.environ.get("ONELOOK_FUZZ_EXAMPLES", 60)))
WORDS = ["", "0", "-1", "1e999", "nan", "1e38", "0.5", "9" * 30, "9" * 5000, "²", "٣", "\0", "\n"]
WORDS += ["..", "/", "\\", ",", '"', "&", "<a/>", "<!-- -->", "[", "*a", "null", "\ud800", "猫"]
VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2,
        0.5,
        64.0,
        10**30,
        10**400,
        float("nan"),
        float("inf"),
        [],
        {},
        [[]],
        [1],
        {"a": 1},
        *WORDS,
    ]
)


@st.composite
def damaged_text(draw, text):
    parts = re.findall(r"[\w.]+|.", text, re.S)
    for _ in range(draw(st.integers(1, 3))):
        parts[draw(st.integers(0, len(parts) - 1))] = draw(st.sampled_from(WORDS + parts))
    return "".join(parts)


@st.composite
def damaged_value(draw, value):
    """With one part, at any depth, missing or of another kind."""
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    copy = value.copy()
    key = draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    if draw(st.integers(0, 5)) == 5:
        del copy[key]
    else:
        copy[key] = draw(damaged_value(copy[key]))
    return copy


def damaged(content):
    if isinstance(content, str):
        texts = damaged_text(content)
    else:
        texts = damaged_value(json.loads(json.dumps(content))).map(json.dumps)
    return texts.map(lambda text: text.encode("utf-8", "surrogatepass"))


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, suppress(OnelookError):
        yield Path(folder)


DATASETS = EACH_FORMAT | {
    "yaml": EACH_FORMAT["yolo"] | {"data.yaml": "train: [图 片]\nval: v.txt\nnames:\n  0: cat"},
    "data": EACH_FORMAT["yolo"] | {"o.data": "train=t.txt\nnames=classes.txt", "t.txt": PICTURE},
}


@pytest.mark.parametrize("name", DATASETS)
@many
@given(st.data())
def test_labels(name, data):
    files = DATASETS[name]
    victim = data.draw(st.sampled_from(list(files)))
    with scratch() as folder:
        for file, content in (files | {victim: data.draw(damaged(files[victim]))}).items():
            write(folder / "set" / file, content)
        write(folder / "set" / PICTURE, texture(0))
        dataset = onelook.load_dataset(folder / "set")
        for sample in dataset.samples:
            boxes = sample.truth.boxes
            assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] <= sample.size).all()
            assert (boxes[:, :2] < boxes[:, 2:]).all()
        json.dumps(check(dataset).to_json(), allow_nan=False)
        dataset.require_boxes()
        convert(dataset, data.draw(st.sampled_from(["voc", "coco", "yolo", "lines"])), folder / "o")


@many
@given(st.data())
def test_detections_made_elsewhere(data):
    rows = [{"image_id": 1, "category_id": 3, "bbox": [10, 20, 40, 40], "score": 0.5}]
    name, content = data.draw(st.sampled_from([("r.json", rows), ("照 片.txt", "0 .5 1 2 30 40")]))
    with scratch() as folder:
        write(folder / "set/all.json", EACH_FORMAT["coco"]["all.json"])
        found = write(folder / name, data.draw(damaged(content)))
        assert 0 <= onelook.evaluate(folder / "set", detections=found).scores.ap <= 1


@many
@given(damaged_text(SMALL_CFG))
def test_a_cfg(text):
    with suppress(OnelookError):
        cfg = parse_cfg(text, "x.cfg")
        spec = spec_of(DarknetModel("x", cfg, None, None), lay_out(cfg))
        assert ModelSpec.from_json(spec.to_json(), "x") == spec


LAYERS = lay_out(parse_cfg(SMALL_CFG, "x.cfg"))
HEADERS = st.lists(st.sampled_from([0, 1, 2, 1000, 1001, -1]), min_size=3, max_size=3)


@many
@given(
    HEADERS,
    st.integers(-24, 8) | st.integers(-file_size(LAYERS), 0),
    st.binary(max_size=8),
    st.booleans(),
)
def test_weights(header, more, stray, partial):
    content = (np.array(header, "<i4").tobytes() + bytes(8) + stray).ljust(2**20, b"\0")
    with scratch() as folder:
        path = write(folder / "x.weights", content[: file_size(LAYERS) + more])
        tensors = read_weights(path, LAYERS, partial).values()
        assert all(np.isfinite(tensor).all() for tensor in tensors)
        assert path.stat().st_size - sum(tensor.nbytes for tensor in tensors) in (16, 20)


@pytest.mark.parametrize(
    ("name", "text"), [("a.tree", "a -1\nb 0\nc 0\nd 2"), ("a.txt", "a/b\na/c/d")]
)
@many
@given(st.data())
def test_a_tree(name, text, data):
    with scratch() as folder:
        tree = read_tree(write(folder / name, data.draw(damaged(text))))
        assert len(depths(tree.parents)) == len(tree.names) > 0


@many
@given(
    damaged_text(
        "time: 3m\nsize: [64, 96]\ngains: {box: 2}\nmulti_scale: 0.5-1\n"
        "rate: 0.1\nseed: 1\ncache: 1GB"
    )
)
def test_a_config(text):
    with suppress(OnelookError):
        config = Config.of(parse_config(text, "c.yaml"))
        assert Config.of(parse_config(config.text(), "c.yaml")).saved() == config.saved()


@many
@given(st.data())
def test_a_model_s_description(run, data):
    model = Detector.load(run).model
    fields = data.draw(damaged({"version": 1, **asdict(model.spec)}))
    with suppress(OnelookError):
        changed = replace(model, spec=ModelSpec.from_json(fields, "m.onnx"))
        found = Detector(changed, "onnxruntime")(texture(0), limit=3)
        onelook.draw(texture(0), found)
        assert len(found.to_json()) <= 3 and changed.to_bytes()
