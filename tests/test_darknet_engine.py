"""Darknet networks against OpenCV 4, and where that has no such layer, against plain loops."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import onelook
from onelook import Detector
from onelook.darknet.cfg import parse_cfg, read_cfg
from onelook.darknet.heads import anchors_of, nms_of, owned
from onelook.darknet.layout import lay_out
from onelook.darknet.model import find_model
from onelook.darknet.networks import describe
from onelook.darknet.published import COCO
from onelook.media.resize import prepare
from onelook.metrics.class_match import match_classes
from onelook.models.darknet.files import load
from onelook.models.darknet.network import Darknet

from .making import SMALL_CFG, file_size, random_weights, texture, write

NET = "[net]\nwidth=48\nheight=32\nchannels=3\n"


def conv(filters, size=1, activation="leaky", more=""):
    options = f"filters={filters}\nsize={size}\npad=1\nstride=1\nactivation={activation}"
    return f"[convolutional]\n{more}\n{options}\n"


@pytest.fixture
def opencv4(tmp_path):
    if not os.environ.get("ONELOOK_TEST_OPENCV4"):
        pytest.skip("ONELOOK_TEST_OPENCV4 is not set")

    def outputs(cfg, weights, inputs):
        np.save(tmp_path / "in.npy", np.stack(inputs))
        script, files = (
            Path(__file__).with_name("opencv4.py"),
            (tmp_path / "in.npy", tmp_path / "out.npy"),
        )
        variables = os.environ | {"PYTHONPATH": os.environ["ONELOOK_TEST_OPENCV4"]}
        subprocess.run([sys.executable, script, cfg, weights, *files], env=variables, check=True)
        return np.load(tmp_path / "out.npy")

    return outputs


def assert_as_in_opencv(detector, pixels, rows, most_score=2e-3):
    boxes, scores, _ = detector.runtime.run(pixels, False)
    size = np.tile(pixels.shape[1::-1], 2)
    corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * size
    # OpenCV's [region] has an NMS of its own, which zeroes some scores.
    errors = abs(scores - rows[:, 5:])[rows[:, 5:] > 0]
    assert errors.size > 0.1 * scores.size and errors.max() < most_score
    assert scores.std(0).mean() > 100 * errors.mean()  # they do depend on the picture
    assert abs(boxes.clip(0, size) - corners.clip(0, size)).max() < 0.5


OFFICIAL = [
    *("yolov2", "yolov2-voc", "yolov2-tiny", "yolov2-tiny-voc", "yolov3", "yolov3-voc"),
    *("yolov3-spp", "yolov3-tiny", "yolov4", "yolov4-tiny", "yolov4-tiny-3l"),
    *("yolov4-tiny-custom", "yolov7-tiny"),
]


@pytest.mark.parametrize("name", OFFICIAL)
def test_an_official_cfg_gives_opencv_s_outputs(name, real_data, opencv4, tmp_path):
    cfg = real_data / f"darknet/cfg/{name}.cfg"
    weights = random_weights(cfg, tmp_path / "w.weights")
    detector = Detector.load(cfg, weights=weights, precision="float32")
    pixels = prepare(real_data / "darknet/photos/dog.jpg", detector.model.spec.sizing).pixels
    assert_as_in_opencv(detector, pixels, opencv4(cfg, weights, [pixels])[0])


@pytest.mark.parametrize("name", ["darknet19", "darknet53"])
def test_an_official_classifier_gives_opencv_s_outputs(name, real_data, opencv4, tmp_path):
    cfg, pixels = real_data / f"darknet/cfg/{name}.cfg", np.array(texture(0, (256, 256)))
    weights = random_weights(cfg, tmp_path / "w.weights")
    with torch.no_grad():
        (ours,) = load(find_model(str(cfg), weights))(torch.tensor(pixels)[None])
    assert ours.max() > 1.2 * ours.min()
    assert ours.flatten().numpy() == pytest.approx(
        opencv4(cfg, weights, [pixels]).ravel(), rel=1e-3, abs=1e-8
    )


@pytest.mark.parametrize(
    "middle",
    [
        *(conv(8, 3, name) for name in ("relu", "swish", "mish", "logistic", "tanh")),
        conv(8, 3, more="groups=4\nbatch_normalize=1"),
        "[avgpool]\n" + conv(8, 1, "logistic") + "[scale_channels]\nfrom=-3\n",
        conv(8, 1, "logistic") + "[sam]\nfrom=-2\n",
        conv(12) + "[shortcut]\nfrom=-2\nactivation=leaky\n",
        conv(4) + "[shortcut]\nfrom=-2\nactivation=linear\n",
        conv(8) + "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n",
        "[maxpool]\nsize=3\nstride=2\n[maxpool]\nsize=2\nstride=1\n[upsample]\nstride=2\n",
        "[maxpool]\nsize=4\nstride=4\n",
    ],
    ids=lambda text: "".join(text.split())[-40:],
)
def test_other_common_layers_give_opencv_s_outputs(middle, opencv4, tmp_path):
    head = conv(7, 1, "linear") + "[yolo]\nclasses=2\nnum=1\nmask=0\nanchors=9,7\nscale_x_y=1.2\n"
    cfg = write(tmp_path / "x.cfg", NET + conv(8, 3) + middle + head)
    weights, pixels = random_weights(cfg, tmp_path / "x.weights"), np.array(texture(0, (48, 32)))
    assert_as_in_opencv(
        Detector.load(cfg, precision="float32"), pixels, opencv4(cfg, weights, [pixels])[0]
    )


@pytest.mark.parametrize(
    "options",
    [
        {"model": "yolov4-tiny", "width": 0.25},
        {"model": "yolov2", "width": 0.125},
        {"model": "small.cfg", "weights": "small.weights"},
    ],
    ids=lambda options: options["model"],
)
def test_a_model_trained_here_gives_the_same_in_opencv(options, blocks, opencv4, cli):
    cfg = write(
        Path("small.cfg"), SMALL_CFG.replace("=21", "=30").replace("classes=2", "classes=5")
    )
    random_weights(cfg, cfg.with_suffix(".weights"))
    run = onelook.train(blocks, epochs=12, size=96, precision="float32", **options)
    assert (
        "differs from its source by 0.0"
        in cli("export", "-m", run.folder, "--to", "darknet", "--out", "出/a.cfg").err
    )
    detector, picture = Detector.load(run, precision="float32"), blocks / "images/图 70.jpg"
    pixels = prepare(picture, detector.model.spec.sizing).pixels
    assert_as_in_opencv(detector, pixels, opencv4("出/a.cfg", "出/a.weights", [pixels])[0], 0.01)
    ours, back = (
        d(picture, conf=0.05) for d in (detector, Detector.load("出/a.cfg", precision="float32"))
    )
    assert len(ours) and ours.names == back.names and abs(ours.boxes - back.boxes).max() < 0.01
    assert (
        "already exists"
        in cli(
            "export", "-m", run.folder, "--to", "darknet", "--out", "出/a.weights", fails=True
        ).err
    )


def test_what_darknet_cannot_run_is_not_exported(cli, run):
    said = cli("export", "-m", run.folder, "--to", "darknet", "--out", "out", fails=True).err
    assert "Train a YOLO" in said and not Path("out").exists()


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "yolo-fastest-1.1-xl"])
def test_the_real_yolo_fastest_gives_the_expected_boxes_and_ap(name, real_data, cli):
    cfg = real_data / f"darknet/pretrained/{name}.cfg"
    exact = ["--precision", "float32", "--nms", "iou", "--full-decode"]
    expected = json.loads(cfg.with_name("expected.json").read_text())[name]
    lines = cli("predict", real_data / "darknet/photos", "-m", cfg, "--json", *exact).lines
    assert len(lines) == len(expected)
    for line in lines:
        for ours, theirs in zip(
            line["detections"], expected[Path(line["source"]).name], strict=True
        ):
            assert ours["name"] == theirs["name"] and abs(ours["score"] - theirs["score"]) < 0.01
            assert ours["box"] == pytest.approx(theirs["box"], abs=1)
    opencv = {"yolo-fastest-1.1": 0.1424, "yolo-fastest-1.1-xl": 0.1943}[name]
    assert cli("eval", real_data / "coco-val", "-m", cfg, "--json").json["ap"] > opencv - 0.005


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *((name, f"cfg/{name}.cfg") for name in ("yolov2", "yolov2-tiny", "yolov3", "yolov3-tiny")),
        *((name, f"cfg/{name}.cfg") for name in ("yolov3-spp", "yolov4-tiny")),
        *((name, f"cfg/{name}-voc.cfg") for name in ("yolov2", "yolov2-tiny")),
        *((name, f"pretrained/{name}.cfg") for name in ("yolo-fastest-1.1", "yolo-fastest-1.1-xl")),
        ("yolo9000", "yolo9000/yolo9000.cfg"),
    ],
)
def test_a_built_in_network_is_the_official_one(name, file, real_data):
    def essence(cfg):
        keys = ("scale_x_y", "ignore_thresh", "iou_thresh", "thresh", "rescore", "object_scale")
        layers = [
            (
                x.section.kind,
                x.inputs,
                x.tensors,
                x.window,
                x.section.text("activation"),
                x.section.number("group_id", 0),
            )
            for x in lay_out(cfg)
        ]
        heads = [
            (anchors_of(h).tolist(), owned(h), h.text("iou_loss"), [h.number(k, 1) for k in keys])
            for h in cfg.heads.values()
        ]
        return layers, heads, nms_of(cfg)

    official = read_cfg(real_data / "darknet" / file)
    assert essence(describe(name, official.classes)) == essence(official)


def test_the_coco_names_are_in_darknet_s_order(real_data):
    theirs = (real_data / "darknet/cfg/coco.names").read_text().split("\n")[:80]
    assert match_classes(theirs, COCO, {}).tolist() == list(range(80))


def test_the_official_yolov1_and_yolo9000_load(real_data, tmp_path):
    assert file_size(lay_out(read_cfg(real_data / "darknet/cfg/yolov1.cfg"))) == 789_312_992
    for file, boxes in (("cfg/yolov1-tiny.cfg", 7 * 7 * 2), ("yolo9000/yolo9000.cfg", 17 * 17 * 3)):
        cfg = real_data / "darknet" / file
        detector = Detector.load(cfg, weights=random_weights(cfg, tmp_path / "w.weights"))
        pixels = prepare(texture(0), detector.model.spec.sizing).pixels
        assert len(detector.runtime.run(pixels, False).boxes) == boxes
    assert set(detector(texture(0), conf=0).names) < set(
        cfg.with_name("9k.names").read_text().split("\n")
    )


def one_layer(text, x):
    """The last layer of a cfg on x (1, C, H, W), whatever shape the cfg itself gives it."""
    return Darknet(parse_cfg(NET + conv(4) + text, "x")).layers[-1](x)


def test_reorg_shuffles_as_darknet_does_and_reorg3d_is_space_to_depth():
    x = torch.arange(16.0).view(1, 4, 2, 2)
    shuffled = [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]
    assert one_layer("[reorg]\nstride=2", x).flatten().tolist() == shuffled
    x = torch.rand(1, 4, 6, 8)
    parts = [x[:, :, dy::2, dx::2] for dy in range(2) for dx in range(2)]
    assert torch.equal(one_layer("[reorg3d]\nstride=2", x), torch.cat(parts, 1))


def test_a_grouped_route_takes_its_slice_of_each_input():
    text = NET + conv(4) + conv(2) + "[route]\nlayers=0,1\ngroups=2\ngroup_id=1"
    x = torch.arange(6.0).view(1, 6, 1, 1)
    assert Darknet(parse_cfg(text, "x")).layers[-1](x[:, :4], x[:, 4:]).flatten().tolist() == [
        2,
        3,
        5,
    ]


def test_relu6_and_a_shortcut_from_a_larger_map():
    network = Darknet(
        parse_cfg(NET + conv(3) + "[maxpool]\nstride=2\n[shortcut]\nfrom=0\nactivation=relu6", "x")
    )
    small, large = torch.tensor([[[[-3.0, 1, 5]]]]), torch.arange(12.0).view(1, 1, 2, 6)
    assert network.layers[-1](small, large).flatten().tolist() == [0, 3, 6]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_yolov1_s_layers_and_decoding_match_plain_loops(tmp_path, transposed, runtime):
    text = (
        "[net]\nwidth=48\nheight=32\n[maxpool]\nsize=8\nstride=8\npadding=0\n"
        "[local]\nsize=3\npad=1\nfilters=2\nactivation=leaky\n[dropout]\n"
        "[connected]\noutput=52\nactivation=linear\nbatch_normalize=1\n"
        "[detection]\nclasses=3\nside=2\nnum=2\nsqrt=1"
    )
    rng, pixels = np.random.default_rng(0), np.array(texture(0, (48, 32)))
    bias, kernels = rng.normal(0, 0.3, (2, 4, 6)), rng.normal(0, 0.3, (24, 2, 3, 3, 3))
    matrix, (beta, gamma, mean, variance) = (
        rng.normal(0, 0.05, (52, 48)),
        rng.uniform(0.3, 0.8, (4, 52)),
    )
    parts = [bias, kernels, beta, matrix.T if transposed else matrix, gamma, mean, variance]
    header = np.array([0, 1001, 0, 0] if transposed else [0, 2, 0, 0, 0], "<i4").tobytes()
    write(
        tmp_path / "v1.weights", header + b"".join(part.astype("<f4").tobytes() for part in parts)
    )

    pooled = (pixels / 255).reshape(4, 8, 6, 8, 3).max((1, 3)).transpose(2, 0, 1)
    padded, local = np.pad(pooled, ((0, 0), (1, 1), (1, 1))), bias.copy()
    for n, y, x in itertools.product(range(2), range(4), range(6)):
        local[n, y, x] += (kernels[y * 6 + x, n] * padded[:, y : y + 3, x : x + 3]).sum()
    out = (
        gamma * (matrix @ np.maximum(local, 0.1 * local).ravel() - mean) / np.sqrt(variance + 1e-5)
        + beta
    )
    boxes, scores, _ = Detector.load(
        write(tmp_path / "v1.cfg", text), runtime=runtime, precision="float32"
    ).runtime.run(pixels, False)
    for cell, n in itertools.product(range(4), range(2)):
        tx, ty, tw, th = out[20 + 4 * (2 * cell + n) :][:4]
        x, y, w, h = (cell % 2 + tx) / 2 * 48, (cell // 2 + ty) / 2 * 32, tw**2 * 48, th**2 * 32
        assert boxes[2 * cell + n] == pytest.approx(
            [x - w / 2, y - h / 2, x + w / 2, y + h / 2], abs=1e-3
        )
        chances = max(out[12 + 2 * cell + n], 0) * out[3 * cell : 3 * cell + 3]
        assert scores[2 * cell + n] == pytest.approx(chances.clip(0, 1), abs=1e-4)


def plain_chances(parents, logits):
    chances = []
    for node, parent in enumerate(parents):
        siblings = sum(np.exp(logits[i]) for i, p in enumerate(parents) if p == parent)
        chances.append(np.exp(logits[node]) / siblings * (chances[parent] if parent >= 0 else 1))
    return np.array(chances)


def plain_label(parents, logits):
    """AlexeyAB's rule: the last class above a half. Without one, the best root."""
    chances = plain_chances(parents, logits)
    return max(np.flatnonzero(chances > 0.5), default=chances[: parents.count(-1)].argmax())


def tree_cfg(classes):
    return (
        NET + conv(classes + 5, 3, "linear") + f"[region]\nclasses={classes}\nnum=1\nanchors=1,1\n"
    )


@given(st.lists(st.integers(0, 3), max_size=12), st.integers(1, 3), st.integers(0, 99))
def test_the_tree_s_walk_and_chances_match_plain_loops(children, roots, seed):
    parents = [-1] * roots
    for node, count in enumerate(children):
        parents += [node] * count * (node < len(parents))
    (head,) = Darknet(parse_cfg(tree_cfg(len(parents)), "x"), parents).heads()
    logits = 3 * torch.randn(1, 20, len(parents), generator=torch.manual_seed(seed))
    assert head.walk(logits)[0].tolist() == [plain_label(parents, row) for row in logits[0].numpy()]
    every = torch.arange(len(parents))
    ours = head.log_chance(logits[:, :1].expand(len(every), -1, -1), every).exp()
    assert ours.flatten().numpy() == pytest.approx(
        plain_chances(parents, logits[0, 0].numpy()), rel=1e-3
    )


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_the_tree_is_walked_in_the_graph(tmp_path, runtime):
    parents = [-1, -1, 0, 0, 0, 1, 1, 2, 2, 6, 6]
    write(tmp_path / "w.tree", "".join(f"n{i} {p}\n" for i, p in enumerate(parents)))
    cfg = write(tmp_path / "w.cfg", tree_cfg(11) + "tree=C:\\stale\\w.tree")
    random_weights(cfg, cfg.with_suffix(".weights"), gain=8)
    pixels = np.array(texture(0, (48, 32)))
    labels = (
        Detector.load(cfg, runtime=runtime, precision="float32").runtime.run(pixels, False).labels
    )
    (grid,) = load(find_model(str(cfg)))(torch.tensor(pixels)[None])
    expected = [plain_label(parents, row) for row in grid.rows[0, :, 5:].detach().numpy()]
    assert labels.tolist() == expected and len(set(expected)) > 3
