"""Starting from other weights, anchors, and YOLO9000's joint training."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import onelook
from onelook import Detector
from onelook.darknet.cfg import read_cfg
from onelook.darknet.heads import anchors_of, owned
from onelook.darknet.layout import lay_out
from onelook.darknet.networks import describe
from onelook.darknet.weights import read_weights
from onelook.metrics.one_box import one_box_scores
from onelook.models.darknet.network import cfg_in
from onelook.models.weights import load_network

from .making import (
    NAMES,
    SMALL_CFG,
    TINY,
    assembled,
    file_size,
    one_class,
    random_weights,
    scene,
    voc_xml,
    write,
)


@pytest.fixture
def five_classes(caplog):
    caplog.set_level("INFO", "onelook")
    cfg = write(Path("old.cfg"), SMALL_CFG.replace("=21", "=30").replace("classes=2", "classes=5"))
    write(Path("old.names"), "v\nw\nx\nb\nz\n")
    return read_weights(random_weights(cfg, Path("old.weights")), lay_out(read_cfg(cfg)))


@pytest.mark.parametrize("model", ["old.cfg", "old.weights", "new.cfg"])
def test_the_head_is_rebuilt_and_the_rest_is_loaded(five_classes, model, caplog):
    write(Path("new.cfg"), SMALL_CFG)
    given = {"weights": "old.weights" if model == "new.cfg" else None}
    ours = assembled(model, **given).network.state_dict()
    assert np.array_equal(ours["layers.1.conv.weight"], five_classes["layers.1.conv.weight"])
    new, old = (
        ours["layers.4.conv.weight"].view(3, 7, -1),
        five_classes["layers.4.conv.weight"].reshape(3, 10, -1),
    )
    assert np.array_equal(new[:, [0, 1, 2, 3, 4, 6]], old[:, [0, 1, 2, 3, 4, 8]])  # b is the fourth
    assert (
        "Loaded from old.weights: layers 0-3, 9." in caplog.text and "layers 4, 10." in caplog.text
    )


def test_weights_for_other_classes_need_no_cfg_of_their_own(five_classes):
    Path("old.cfg").unlink()
    ours = assembled(str(write(Path("new.cfg"), SMALL_CFG)), weights="old.weights").network
    assert np.array_equal(ours.layers[9].conv.weight.detach(), five_classes["layers.9.conv.weight"])


def test_a_partial_file_loads_its_layers_and_a_cut_one_is_refused(five_classes, caplog):
    whole, end = Path("old.weights").read_bytes(), file_size(lay_out(read_cfg(Path("old.cfg")))[:3])
    assembled("old.cfg", weights=str(write(Path("old.conv.3"), whole[:end])))
    assert "old.conv.3: layers 0-1." in caplog.text and "so random: layers 3-10." in caplog.text
    with pytest.raises(onelook.OnelookError, match="ends in layer 3"):
        assembled("old.cfg", weights=str(write(Path("old.conv.3"), whole[: end + 40])))


def test_a_classifier_starts_a_detector(caplog):
    caplog.set_level("INFO", "onelook")
    stem = describe("yolov2-tiny", 2).text().split("[convolutional]")[:4]
    cfg = write(
        Path("c.cfg"), "[convolutional]".join(stem) + "[conv]\nfilters=9\n[avgpool]\n[softmax]"
    )
    assembled("yolov2-tiny", weights=str(random_weights(cfg, Path("c.weights"))))
    assert "c.weights: layers 0-4." in caplog.text


def test_colour_weights_start_a_grey_model_that_sees_grey_alike(five_classes):
    colour, grey = (
        assembled("old.cfg", weights=None, grey=g).network.eval() for g in (False, True)
    )
    pixels = torch.randint(0, 256, (1, 64, 64, 1), dtype=torch.uint8).expand(-1, -1, -1, 3)
    assert grey.layers[0].conv.in_channels == 1
    assert torch.allclose(
        *(network.decode(network(pixels))[0] for network in (colour, grey)), atol=0.01
    )


def test_an_earlier_run_starts_one_with_other_classes(run, blocks):
    again = onelook.train(blocks, run.folder, classes=[NAMES[1], "green"], epochs=1, size=128)
    assert Detector.load(again).classes == (NAMES[1], "green")
    assert again.events()[-1]["ap50"] > 0.9 and again.events()[0]["start"] == run.folder.name


@pytest.mark.parametrize(
    "name", ["yolov1", "yolov2", "yolo9000", "yolov3-spp", "yolo-fastest-1.1", "single-box"]
)
def test_a_head_trains_on_a_timm_backbone(name, blocks):
    run = onelook.train(blocks, name, **TINY | {"size": 64}, width=0.1, epochs=1)
    network, blueprint = load_network(run.weights)
    assert blueprint.backbone == "test_resnet" and network.backbone_layers() is network.backbone
    assert len(Detector.load(run)(blocks / "images/图 0.jpg", conf=0))


def test_anchors_are_fitted_and_stored_and_each_has_an_owner(blocks):
    run = onelook.train(blocks, "yolov4-tiny", width=0.1, size="160x128", epochs=1)
    coarse, fine = cfg_in(load_network(run.weights)[1]).heads.values()
    assert (owned(fine), owned(coarse)) == ([0, 1, 2], [3, 4, 5])
    assert anchors_of(fine).min() > 24 and anchors_of(fine).max() < 70  # the blocks' own sizes


def test_anchors_are_given_kept_or_in_cells(blocks):
    samples = onelook.load_dataset(blocks).split("train")

    def head(name, **options):
        return cfg_in(assembled(name, samples, width=0.1, **options).blueprint).head

    file = write(Path("anchors.txt"), "50,60,  10,14,\r\n80.5,82, 23,27", "utf-16")
    assert anchors_of(head("yolov3-tiny", anchors=str(file))).tolist() == [
        [10, 14],
        [23, 27],
        [50, 60],
        [80.5, 82],
    ]
    assert owned(head("yolov3-tiny", anchors=[(10, 14), (23, 27), (50, 60), (80, 82)])) == [0, 1]
    assert owned(head("yolov4-tiny", anchors="keep")) == [1, 2, 3]
    cells = anchors_of(head("yolov2-tiny", size=160))
    assert len(cells) == 5 and cells.min() > 0.8 and cells.max() < 2.3
    priors = assembled(
        "ssd300-mobilenetv2", samples, anchors="21,45,99,153,207,261,315"
    ).network.priors
    assert priors[0, 2:].tolist() == [21, 21]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-m", "yolov2-tiny", "--anchors", "30,60,120,200"], "looks like pixels"),
        (["-m", "yolov3-tiny", "--anchors", "1,2,3,4"], "looks like grid cells"),
        (["-m", "yolov3-tiny", "--anchors", "10,14,23"], "a width and a height"),
        (["-m", "yolov3-tiny", "--anchors", "gone.txt"], "no such file"),
        (["-m", "ssd300-vgg16", "--anchors", "30,60"], "seven rising sizes"),
        (["--anchors", "10,14"], "--anchors does not apply to onelook-n"),
        (["-m", "yolov3", "--tree", "t.txt"], "--tree does not apply"),
        (["-m", "yolov3", "--size", "300"], "--size 288x288"),
        (["-m", "yolov1", "--resize", "rectangle"], "takes only"),
        (["-m", "yolov3", "--weights", "best.pt"], "can run code"),
        (["-m", "yolo9000", "--width", "0.1", "--tree", "t.txt"], "is not in the tree"),
    ],
)
def test_mistakes_are_explained_and_leave_no_folder(cli, blocks, flags, message):
    write(Path("t.txt"), "animal/dog")
    assert message in cli("train", blocks, "--out", "run", *flags, fails=True).err
    assert not Path("run").exists()


def test_a_word_tree_detects_classes_that_it_saw_only_without_boxes(cli):
    """As with COCO's dogs and ImageNet's breeds: the boxes name only the parents."""
    colours = {
        "warm/red": (230, 30, 30),
        "warm/yellow": (230, 230, 30),
        "cold/blue": (30, 30, 230),
        "cold/green": (30, 230, 30),
    }

    def paint(path, seed, kinds, level=None):
        pixels, objects = scene(np.random.default_rng(seed), (128, 128))
        objects = [(kind, box) for kind, (_, box) in zip(kinds, objects, strict=True)]
        for kind, (x1, y1, x2, y2) in objects:
            pixels[y1:y2, x1:x2] = colours[kind]
        write(Path(f"{path}.png"), Image.fromarray(pixels))
        if level is not None:
            named = [(kind.split("/")[level], box) for kind, box in objects]
            write(Path(f"{path}.xml"), voc_xml(named, (128, 128)))

    for i, kinds in enumerate(list(itertools.product(colours, colours)) * 7):
        paint(f"boxes/{i}", i, kinds, 0)
        paint(f"tags/{kinds[0]}/{i}", 200 + i, [kinds[0]] * 2)
        if i < 32:
            paint(f"unseen/{i}", 400 + i, [kinds[1]] * 2, 1)
    tree = write(Path("tree.txt"), "\n".join(colours))
    options = {"tree": tree, "classification": Path("tags"), **TINY}
    run = onelook.train("boxes", "yolo9000", epochs=30, **options)
    scores = cli("eval", "unseen", "-m", run.folder, "--json").json["per_class"]
    assert len(scores) == 4 and all(row["ap50"] > 0.6 for row in scores.values())
    assert run.events()[-1]["ap50"] > 0.7  # on the parents' boxes, where their children count

    run = onelook.train("boxes", "yolo9000", tree=tree, width=0.1, size=64, epochs=1)
    cli("export", "-m", run.folder, "--to", "darknet", "--out", "out/my net.cfg")
    ours, back = (
        Detector.load(m, precision="float32")("unseen/0.png", conf=0.01)
        for m in (run, "out/my net.cfg")
    )
    assert ours.names == back.names != []


def test_a_run_without_a_tree_starts_one_with_other_classes(blocks):
    run = onelook.train(blocks, "yolo9000", width=0.1, size=64, epochs=1)
    assert assembled(str(run.folder), weights=None).blueprint.classes == ("a", "b")


def test_a_name_with_other_weights_takes_the_anchors_beside_them():
    cfg = write(Path("mine.cfg"), describe("yolo-fastest-1.1", 2).text().replace("12,18", "50,9"))
    weights, pixels = random_weights(cfg, Path("mine.weights")), np.zeros((64, 64, 3), np.uint8)
    by_name, by_cfg = (
        Detector.load(m, weights=weights)(pixels, conf=0) for m in ("yolo-fastest-1.1", cfg)
    )
    assert by_name.to_json() == by_cfg.to_json()


def test_one_box_scores_are_the_best_box_s_error_and_iou():
    truth = [one_class([[0, 0, 10, 10]]), one_class([[10, 10, 30, 30]]), one_class([])]
    found = [one_class([[50, 50, 60, 60], [0, 0, 10, 20]], [0.2, 0.9]), one_class([], []), truth[0]]
    assert one_box_scores(truth, found) == {"pixel_error": (2.5 + 20) / 2, "mean_iou": 0.25}
    assert one_box_scores([*truth, one_class([[0, 0, 5, 5]] * 2)], [*found, found[0]]) == {}
