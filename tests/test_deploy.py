"""Exports, hub models and `bench`."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest
import torch
import transformers
from PIL import Image

import onelook
from onelook import Detector, OnelookError
from onelook.core.boxes import iou
from onelook.deploy import onnx_file
from onelook.inference.compare import gap
from onelook.inference.model_file import Candidates
from onelook.media.resize import prepare

from .making import texture, write


def test_an_export_that_sees_an_object_of_its_own_is_not_taken_for_rounding():
    boxes, scores = np.zeros((200, 4)), np.linspace(0.9, 0, 200)[:, None]
    ours, pixels = Candidates(boxes, scores), np.zeros((32, 32, 3))
    theirs = Candidates(boxes, np.vstack([scores[:-1], [0.8]]))
    assert gap([(ours, ours, pixels)]).is_rounding
    assert gap([(ours, theirs, pixels)]).score == pytest.approx(0.8)


@pytest.mark.parametrize("where", ["initializer", "constant", "nowhere"])
def test_a_model_that_would_read_another_file_is_refused(run, where):
    model = onnx.load(run.model)
    model.doc_string = "location"
    constants = (n.attribute[0].t for n in model.graph.node if n.op_type == "Constant")
    tensor = model.graph.initializer[0] if where == "initializer" else next(constants)
    if where != "nowhere":
        Path("secret").write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, "secret")
        tensor.ClearField("raw_data")
    file = write(Path("strange.onnx"), model.SerializeToString())
    if where == "nowhere":
        assert Detector.load(file).classes == Detector.load(run).classes
    else:
        with pytest.raises(OnelookError, match="weights from other files"):
            Detector.load(file)


@pytest.fixture
def picture(blocks):
    return blocks / "images/图 70.jpg"


@pytest.mark.parametrize(
    ("flags", "shape", "opset"),
    [
        ([], ["batch", "height", "width", 3], 17),
        (["--size", "128x96", "--batch", 2, "--opset", 13], [2, 96, 128, 3], 13),
        (["--size", "128x96", "--opset", 20], ["batch", 96, 128, 3], 20),
    ],
)
def test_an_onnx_export_has_its_shape_and_opset_and_predicts_alike(
    cli, run, picture, flags, shape, opset
):
    said = cli("export", "-m", run.folder, "--to", "onnx", "--out", "出/m.onnx", *flags).err
    assert re.search(r"differs from its source by 0\.0\d+ px", said)
    proto, session = onnx.load("出/m.onnx"), onnxruntime.InferenceSession("出/m.onnx")
    assert session.get_inputs()[0].shape == shape and [
        (o.domain, o.version) for o in proto.opset_import
    ] == [("", opset)]
    assert len(proto.graph.node) < 0.7 * len(onnx.load(run.model).graph.node)
    expected = Detector.load(run, precision="float32")(picture)
    for runtime in ("openvino", "onnxruntime"):
        found = Detector.load("出/m.onnx", runtime=runtime, precision="float32")(picture)
        assert found.names == expected.names and abs(found.boxes - expected.boxes).max() < 0.05
    assert (
        "already exists"
        in cli("export", "-m", run.folder, "--to", "onnx", "--out", "出/m.onnx", fails=True).err
    )


def test_an_export_that_differs_is_not_saved(cli, run, monkeypatch):
    def spoilt(model, opset):
        proto = onnx.load_from_string(model.graph)
        next(node for node in proto.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
        return type(model)(proto.SerializeToString(), model.spec)

    monkeypatch.setattr(onnx_file, "simplified", spoilt)
    assert (
        "not saved" in cli("export", "-m", run.folder, "--to", "onnx", "--out", "o", fails=True).err
    )
    assert not Path("o").exists()


def test_an_openvino_export_runs_in_plain_openvino(cli, run, picture):
    cli("export", "-m", run.folder, "--to", "openvino", "--out", "ov")
    ours, network = (
        Detector.load(run, precision="float32"),
        openvino.Core().read_model("ov/onelook-n.xml"),
    )
    assert json.loads(network.get_rt_info("onelook").astype(str))["classes"] == list(ours.classes)
    pixels = prepare(picture, ours.model.spec.sizing).pixels
    theirs = openvino.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(
        pixels[None]
    )
    assert abs(theirs["boxes"][0] - ours.runtime.run(pixels, False).boxes).max() < 0.01


@pytest.mark.parametrize("to", ["onnx", "openvino"])
def test_int8_is_smaller_and_says_what_it_costs(cli, run, blocks, to):
    flags = [
        "-m",
        run.folder,
        "--to",
        to,
        "--int8",
        "--data",
        blocks,
        "--out",
        "q",
        "--max-ap-loss",
        0.03,
    ]
    said = cli("export", *flags).err
    assert (
        re.search(r"AP on \d+ pictures goes from [01]\.\d+ to [01]\.\d+", said)
        and "times as fast" in said
    )
    assert (
        sum(path.stat().st_size for path in Path("q").iterdir()) < 0.55 * run.model.stat().st_size
    )
    for runtime in ("openvino", "onnxruntime") if to == "onnx" else ():
        detector = Detector.load("q/onelook-n-int8.onnx", runtime=runtime)
        assert (
            detector.runtime.precision == "int8"
            and onelook.evaluate(blocks, detector).scores.ap50 > 0.9
        )


def test_int8_that_costs_too_much_is_refused(cli, run, blocks):
    flags = ["export", "-m", run.folder, "--to", "onnx", "--int8", "--out", "q"]
    assert "--max-ap-loss" in cli(*flags, "--data", blocks, "--max-ap-loss=-0.5", fails=True).err
    assert "go together" in cli(*flags, fails=True).err and not Path("q").exists()


def test_the_manual_s_onnx_runtime_example_finds_the_same_boxes(cli, run, picture):
    page = (Path(__file__).parents[1] / "docs/deployment.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.S)[1]
    cli("export", "-m", run.folder, "--to", "onnx", "--size", 128, "--out", "model.onnx")
    shutil.copy(picture, "photo.jpg")
    printed = []
    exec(code, {"print": lambda *row: printed.append(row)})
    expected = Detector.load("model.onnx", precision="float32")(picture)
    assert len(code.splitlines()) <= 20 and [name for name, _, _ in printed] == expected.names != []
    assert abs(np.array([box for _, _, box in printed]) - expected.boxes).max() < 1


def test_bench_times_each_runtime_and_stage(cli, run, picture):
    rows = cli("bench", "-m", run.folder, "--runs", 5, "--json").json
    assert {("openvino", "float32"), ("onnxruntime", "float32")} <= {
        (r["runtime"], r["precision"]) for r in rows
    }
    for row in rows:
        stages = [row[stage] for stage in ("read", "preprocess", "network", "postprocess")]
        assert row["runs"] == 5 and all(
            0 < s["median"] <= s["p95"] <= row["total"]["p95"] for s in stages
        )
    assert (
        "pictures/s"
        in cli("bench", "-m", run.folder, picture, "--runs", 3, "--runtime", "onnxruntime").out
    )


def test_the_cuda_runtime_says_what_it_needs(run):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("onnxruntime-gpu is installed")
    with pytest.raises(OnelookError, match="onnxruntime-gpu"):
        Detector.load(run, runtime="cuda")


def small(kind):
    """A random network of a hub architecture, and its image processor."""
    stages = {
        "embedding_size": 8,
        "hidden_sizes": [8, 16, 16, 32],
        "depths": [1] * 4,
        "layer_type": "basic",
    }
    shared = {
        "id2label": {0: "a", 1: "b", 2: "c"},
        "num_queries": 12,
        "d_model": 32,
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_dim": 32,
        "decoder_ffn_dim": 32,
    }
    if kind == "Detr":
        backbone = transformers.ResNetConfig(**stages, out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, init_std=0.2, **shared)
        processor = transformers.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 160})
    else:
        backbone = transformers.RTDetrResNetConfig(**stages, out_indices=[2, 3, 4])
        sizes = {
            "encoder_in_channels": [16, 16, 32],
            "encoder_hidden_dim": 32,
            "decoder_in_channels": [32] * 3,
        }
        config = getattr(transformers, f"{kind}Config")(
            backbone_config=backbone, initializer_range=0.2, **sizes, **shared
        )
        processor = transformers.RTDetrImageProcessor(size={"height": 96, "width": 128})
    torch.manual_seed(0)
    return transformers.AutoModelForObjectDetection.from_config(config).eval(), processor


def by_transformers(model, processor, image, threshold):
    with torch.no_grad():
        outputs = model(**processor(image, return_tensors="pt"))
    found = processor.post_process_object_detection(outputs, threshold, [image.size[::-1]])[0]
    return (
        found["scores"].numpy(),
        found["labels"].numpy(),
        found["boxes"].numpy().clip(0, image.size * 2),
    )


@pytest.mark.parametrize("kind", ["Detr", "RTDetr", "RTDetrV2", "DFine"])
def test_a_hub_architecture_gives_transformers_detections(kind, caplog):
    caplog.set_level("INFO", "onelook")
    model, processor = small(kind)
    for part in (model, processor):
        part.save_pretrained("hub")
    image = texture(3, (128, 96))
    ours = Detector.load("hf:hub", precision="float32")(image, conf=0)
    scores, labels, boxes = by_transformers(model, processor, image, 0)
    best = np.argsort(-scores)[:5]
    assert (
        ours.scores[:5] == pytest.approx(scores[best], abs=1e-3)
        and ours.labels[0] == labels[best[0]]
    )
    assert (abs(boxes[best, None] - ours.boxes).max(2).min(1) < 0.1).all()
    Detector.load("hf:hub")
    assert caplog.text.count("differs from transformers") == 1


def test_a_hub_model_of_another_kind_or_in_a_pickle_is_refused():
    model, processor = small("Detr")
    processor.save_pretrained("hub")
    model.config.save_pretrained("hub")
    torch.save(model.state_dict(), "hub/pytorch_model.bin")
    with pytest.raises(OnelookError, match=r"model\.safetensors"):
        Detector.load("hf:hub")
    write(Path("hub/config.json"), {"model_type": "bert"})
    with pytest.raises(OnelookError, match="is a bert"):
        Detector.load("hf:hub")


def test_with_no_model_everyday_objects_are_found_as_transformers_finds_them(cli, real_data):
    photo, name = real_data / "darknet/photos/dog.jpg", "facebook/detr-resnet-50"
    (line,) = cli("predict", photo, "--json").lines
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    _, labels, boxes = by_transformers(
        model, transformers.AutoImageProcessor.from_pretrained(name), Image.open(photo), 0.95
    )
    ours = {found["name"]: found["box"] for found in reversed(line["detections"])}
    assert {"dog", "bicycle"} <= {model.config.id2label[label] for label in labels}
    for label, box in zip(labels, boxes, strict=True):
        assert iou(box[None], np.array([ours[model.config.id2label[label]]])) > 0.9
