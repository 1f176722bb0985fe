import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from onelook import Detections, OnelookError, Run
from onelook.core import boxes as geometry
from onelook.core.files import building, walk, write_atomic
from onelook.core.parallel import ordered_map
from onelook.core.reading import read_text
from onelook.core.spec import ModelSpec, Sizing
from onelook.core.units import parse_duration, parse_size
from onelook.models import overlap

from .making import write

corner, side = st.integers(0, 50), st.integers(1, 50)
boxes = st.lists(st.tuples(corner, corner, side, side), min_size=1, max_size=6).map(np.array)


@given(boxes, boxes)
def test_iou_agrees_with_pycocotools_in_numpy_and_torch(a_xywh, b_xywh):
    a, b = (np.hstack([v[:, :2], v[:, :2] + v[:, 2:]]).astype(float) for v in (a_xywh, b_xywh))
    expected = mask.iou(a_xywh.astype(float), b_xywh.astype(float), [0] * len(b))
    assert geometry.iou(a, b) == pytest.approx(expected)
    assert overlap.iou(torch.tensor(a)[:, None], torch.tensor(b)).numpy() == pytest.approx(
        expected, abs=1e-5
    )
    assert (geometry.to_xywh(a) == a_xywh).all()


def test_detections_slice_every_column():
    found = Detections(
        np.arange(12),
        [0, 1, 0],
        ("a", "b"),
        np.array([0.9, 0.2, 0.6]),
        crowd=np.array([False, False, True]),
    )
    strong = found[found.scores > 0.5]
    assert strong.names == ["a", "a"] and strong.crowd.tolist() == [False, True]
    assert found[1].to_json() == [{"name": "b", "score": 0.2, "box": [4, 5, 6, 7]}]
    assert found[:0].boxes.shape == (0, 4) and [one.names for one in found] == [["a"], ["b"], ["a"]]
    with pytest.raises(ValueError, match="3 boxes, but 2 labels"):
        replace(found, labels=[0, 1])


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("3m", 180), ("1h30m", 5400), ("1.5 min", 90), (20, 20)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["3", "soon", "0s", "-1m", "3ms", float("nan")])
def test_a_duration_needs_a_unit_and_a_length(text):
    with pytest.raises(OnelookError, match="90s, 3m"):
        parse_duration(text)


def test_sizes():
    assert [parse_size(v) for v in (320, "416X320", (64, 96))] == [(320, 320), (416, 320), (64, 96)]
    for bad in ("big", "0", "320x", "99999"):
        with pytest.raises(OnelookError, match="N or WxH"):
            parse_size(bad)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("text", ["猫\n狗\n", "人", "安全帽\r\n反光衣", "cat\n", "口罩 mask\n"])
def test_text_in_any_usual_encoding(tmp_path, text, encoding):
    assert read_text(write(tmp_path / "a.txt", text, encoding)) == text


def test_an_interrupted_write_keeps_the_old_file(tmp_path, monkeypatch):
    path = write(tmp_path / "a.txt", "old")

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomic(path, "new", durable=True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_folder_that_fails_to_build_leaves_nothing(tmp_path):
    with pytest.raises(RuntimeError), building(tmp_path / "out") as folder:
        write(folder / "half.txt", "x")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == []


def test_walking_follows_links_but_not_in_circles(tmp_path):
    write(tmp_path / "elsewhere/a.jpg", b"")
    write(tmp_path / "data/b.jpg", b"")
    try:
        (tmp_path / "data/images").symlink_to(tmp_path / "elsewhere")
    except OSError:
        pytest.skip("this account cannot make links")
    (tmp_path / "data/up").symlink_to(tmp_path)
    assert [name for _, names in walk(tmp_path / "data") for name in names] == ["b.jpg", "a.jpg"]


def test_ordered_map_keeps_order_and_does_not_run_ahead():
    taken = []
    results = ordered_map(lambda x: x * x, (taken.append(i) or i for i in range(10_000)), workers=2)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16] and len(taken) < 12


def test_a_description_round_trips_and_a_later_version_is_refused():
    spec = ModelSpec("x", ("猫", "猫"), Sizing((64, 96), "letterbox"), "MIT", nms_iou=None)
    assert ModelSpec.from_json(spec.to_json(), "m") == spec
    with pytest.raises(OnelookError, match="Upgrade onelook"):
        ModelSpec.from_json(json.dumps(json.loads(spec.to_json()) | {"version": 2}), "m")


def test_version_1_of_the_description_stays_readable():
    stored = """{"version": 1, "architecture": "onelook-n", "classes": ["猫"], "sizing": {"size":
    [288, 288], "mode": "rectangle", "stride": 32, "pad": 114}, "licence": "apache-2.0",
    "channels": 3, "nms_iou": 0.6, "threshold": 0.5, "bf16_safe": false}"""
    expected = ModelSpec("onelook-n", ("猫",), Sizing((288, 288)), "apache-2.0", 3, 0.6, 0.5, False)
    assert ModelSpec.from_json(stored, "m") == expected


def test_events_are_readable_while_one_is_half_written(tmp_path):
    write(tmp_path / "events.jsonl", '{"event": "plan", "version": 1}\n{"event": "st')
    assert Run(tmp_path).events() == [{"event": "plan", "version": 1}]
