import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import openvino
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import onelook
from onelook import Detector
from onelook.core.boxes import iou
from onelook.inference.nms import nms, voted

from .making import NAMES, scene, texture, tree_hash, write


@pytest.fixture(scope="module")
def detector(run):
    return Detector.load(run.folder)


@pytest.fixture
def photos(blocks, tmp_path):
    for name, number in [("a.jpg", 70), ("a.png", 71), ("子 目录/a.jpg", 72), ("a.bmp", 73)]:
        write(tmp_path / "photos" / name, Image.open(blocks / f"images/图 {number}.jpg"))
    return tmp_path / "photos"


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.61]))
def test_nms_agrees_with_torchvision(seed, threshold):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (seed % 400, 2))
    boxes = np.hstack([corners, corners + rng.uniform(5, 60, corners.shape)]).astype("f")
    labels, scores = rng.integers(0, 3, len(boxes)), np.linspace(1, 0.1, len(boxes), dtype="f")
    expected = torchvision.ops.batched_nms(*map(torch.tensor, (boxes, scores, labels)), threshold)
    for enough in (5, 100):
        assert nms(boxes, labels, threshold, enough)[:enough].tolist() == expected[:enough].tolist()


@given(st.integers(0, 10**6), st.sampled_from([0.6, 1.0]))
def test_diou_nms_agrees_with_a_plain_loop(seed, power):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (seed % 400, 2))
    boxes, labels = (
        np.hstack([corners, corners + rng.uniform(5, 60, corners.shape)]),
        rng.integers(0, 2, len(corners)),
    )
    plain, less = (
        f(torch.tensor(boxes), torch.tensor(boxes)).numpy()
        for f in (torchvision.ops.box_iou, torchvision.ops.distance_box_iou)
    )
    beats, expected = (plain - (plain - less) ** power > 0.45) & (labels[:, None] == labels), []
    for i in range(len(boxes)):
        if not beats[expected, i].any():
            expected.append(i)
    assert nms(boxes, labels, 0.45, 1000, power).tolist() == expected


@given(st.integers(0, 10**6))
def test_voting_agrees_with_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 12, (2 + seed % 60, 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 40, corners.shape)]).astype("f")
    labels, scores = rng.integers(3, size=len(boxes)), rng.random(len(boxes) // 2, "f")
    overlaps = torchvision.ops.box_iou(torch.tensor(boxes), torch.tensor(boxes)).numpy()
    kept = np.arange(0, len(boxes), 3)
    for i, mean in zip(kept, voted(boxes, labels, scores, kept, 0.6), strict=True):
        near = [j for j in range(len(scores)) if overlaps[i, j] > 0.6 and labels[j] == labels[i]]
        expected = np.average(boxes[near], 0, scores[near] ** 2) if near else boxes[i]
        assert mean == pytest.approx(expected, abs=1e-3)


def test_a_box_is_voted_on_alike_at_any_threshold(detector, blocks):
    path = blocks / "images/图 70.jpg"
    sure = detector(path)
    assert len(sure) and detector(path, conf=0.001).boxes[: len(sure)] == pytest.approx(sure.boxes)
    alone = replace(detector.model, spec=replace(detector.model.spec, vote_iou=None))
    assert 0.6 < iou(Detector(alone)(path).boxes, sure.boxes).diagonal().min() < 1


@pytest.mark.parametrize("scale", [1, 13])
def test_new_objects_are_found_in_source_pixels(detector, tmp_path, scale):
    pixels, objects = scene(np.random.default_rng(99), (160, 120))
    path = write(tmp_path / "a.jpg", Image.fromarray(pixels).resize((160 * scale, 120 * scale)))
    found = detector(path)
    found = found[np.argsort(found.boxes[:, 0])]
    assert found.names == [NAMES[label] for label, _ in objects]
    assert iou(found.boxes, np.array([box for _, box in objects]) * scale).diagonal().min() > 0.75


def test_a_path_bytes_an_image_and_an_array_give_the_same_boxes(detector, blocks):
    path = blocks / "images/图 70.jpg"
    expected = detector(path).boxes
    assert len(expected)
    for source in (str(path), path.read_bytes(), Image.open(path), np.array(Image.open(path))):
        assert (detector(source).boxes == expected).all()


def test_runtimes_and_precisions_agree(run, detector, blocks):
    path = blocks / "images/图 72.jpg"
    exact = Detector.load(run, precision="float32")(path).boxes
    assert (
        len(exact)
        and abs(Detector.load(run, runtime="onnxruntime")(path).boxes - exact).max() < 0.01
    )
    assert iou(detector(path).boxes, exact).max(1).min() > 0.9


def test_bf16_leaves_far_coordinates_fine(run):
    """bf16 can only count in eights beyond 1024, so boxes must be decoded in float32."""
    pixels = np.tile(scene(np.random.default_rng(5), (128, 96))[0], (1, 16, 1))
    engines = (Detector.load(run, precision=p).runtime for p in ("auto", "float32"))
    (quick, *_), (exact, scores, _) = (engine.run(pixels, crowded=False) for engine in engines)
    assert abs(quick - exact)[scores.max(1) > 0.3].max() < 1


def test_a_compiled_network_is_kept_and_a_damaged_one_is_made_again(run, tmp_path, monkeypatch):
    def boxes(**options):
        return Detector.load(run, **options)(texture(0), conf=0.01).to_json()

    first, (kept,) = boxes(precision="float32"), tmp_path.glob(".cache/compiled/*")
    write(kept, kept.read_bytes()[:999])
    assert boxes(precision="float32") == first != boxes(precision="float32", size=96)
    monkeypatch.setattr(openvino.Core, "compile_model", None)
    assert boxes(precision="float32") == first


def test_openvino_s_first_run_is_alone(run, monkeypatch):
    """Its bindings can deadlock otherwise."""
    infer, events = openvino.InferRequest.infer, []

    def watched(*arguments, **options):
        events.append("in")
        time.sleep(0.05)
        events.append("out")
        return infer(*arguments, **options)

    monkeypatch.setattr(openvino.InferRequest, "infer", watched)
    list(Detector.load(run).stream([texture(0)] * 6))
    assert events[:4] == ["in", "out", "in", "in"]


def test_streams_and_threads_keep_each_answer_with_its_picture(detector):
    rng = np.random.default_rng(1)
    pictures = [scene(rng, (120 + 9 * i, 120 + 70 * (i % 3)))[0] for i in range(30)]
    expected = [detector(picture).boxes for picture in pictures]
    with ThreadPoolExecutor(6) as pool:
        threaded = list(pool.map(detector, pictures))
    streamed = [prediction.detections for prediction in detector.stream(iter(pictures))]
    for boxes, *others in zip(expected, threaded, streamed, strict=True):
        assert all(other.boxes == pytest.approx(boxes, abs=0.5) for other in others)


def test_conf_iou_and_size_take_effect(run, detector, blocks):
    path = blocks / "images/图 70.jpg"
    assert (detector(path).scores >= detector.threshold).all()
    assert len(detector(path, conf=1)) == 0 < len(detector(path)) < len(detector(path, conf=0.001))
    assert len(detector(path, conf=0.1, iou=1)) > len(detector(path, conf=0.1))
    assert (
        Detector.load(run, size="200x100")(path, conf=0.1).boxes.tolist()
        != detector(path, conf=0.1).boxes.tolist()
    )


def test_a_moved_model_file_is_all_that_prediction_needs(run, detector, blocks, tmp_path):
    moved = Detector.load(shutil.copy(run.model, tmp_path / "模型 2.onnx"))
    path = blocks / "images/图 70.jpg"
    assert moved(path).to_json() == detector(path).to_json() != []


def test_json_prints_a_line_a_picture_and_saves_nothing(cli, run, photos):
    lines = cli("predict", photos / "*.png", photos / "子 目录", "-m", run.folder, "--json").lines
    assert [(Path(v["source"]).name, v["frame"], v["width"], v["height"]) for v in lines] == [
        ("a.png", None, 160, 120),
        ("a.jpg", None, 120, 160),
    ]
    assert all(set(d) == {"name", "score", "box"} for v in lines for d in v["detections"])
    assert len(lines[0]["detections"]) == 2 and not list(Path().iterdir())


def test_results_mirror_the_folder_and_never_collide_or_overwrite(cli, run, photos):
    before, out = tree_hash(photos), photos / "results"
    cli("predict", photos, "-m", run.folder, "--out", out)
    first = tree_hash(out)
    assert {p.as_posix() for p in first if p.suffix} == {
        "a.jpg",
        "a-2.jpg",
        "a.png",
        "子 目录/a.jpg",
    }
    assert "in 4 pictures" in cli("predict", photos, "-m", run.folder, "--out", out).err
    assert first.items() < tree_hash(out).items()
    cli("predict", photos, "-m", run.folder, "--out", photos)
    assert before.items() <= tree_hash(photos).items()


def test_one_bad_picture_does_not_stop_a_folder(cli, run, photos):
    write(photos / "0 cut.jpg", (photos / "a.jpg").read_bytes()[:900])
    outcome = cli("predict", photos, "-m", run.folder, "--json")
    assert (
        len(outcome.lines) == 4
        and "0 cut.jpg: damaged" in outcome.err
        and "1 skipped" in outcome.err
    )
    assert "damaged" in cli("predict", photos / "0 cut.jpg", "-m", run.folder, fails=True).err


def test_when_nothing_is_detected_the_best_score_is_stated(cli, run, detector, tmp_path):
    path = write(tmp_path / "grey.png", texture(0, (128, 96)).convert("L").point(lambda _: 128))
    said = cli("predict", path, "-m", run.folder, "--json", "--conf", 0.9).err
    best = detector(path, conf=0).scores[0]
    assert f"best score was {best:.3f}, and the threshold is 0.900" in said


def test_bad_models_are_explained(cli, run, photos, tmp_path):
    foreign, broken = onnx.load(run.model), onnx.load(run.model)
    del foreign.metadata_props[:]
    broken.graph.node[-1].op_type = "NoSuchOperation"
    cases = {
        tmp_path / "absent": "no such model",
        tmp_path: "no such model",
        write(tmp_path / "cut.onnx", run.model.read_bytes()[:5000]): "cut short",
        write(tmp_path / "best.pt", b"PK"): "can run code",
        write(tmp_path / "other.onnx", foreign.SerializeToString()): "not made by onelook",
        write(tmp_path / "broken.onnx", broken.SerializeToString()): "cannot run",
    }
    for runtime in ("openvino", "onnxruntime"):
        for model, message in cases.items():
            assert (
                message in cli("predict", photos, "-m", model, "--runtime", runtime, fails=True).err
            )


def test_a_percentage_for_conf_is_explained(detector, photos):
    with pytest.raises(onelook.OnelookError, match="from 0 to 1"):
        detector(photos / "a.jpg", conf=50)
