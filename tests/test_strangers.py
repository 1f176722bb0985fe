"""A model or a dataset from someone else reads and writes only what it should."""

import csv
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors
import safetensors.torch

import onelook
from onelook import Detector, OnelookError

from .making import QUICK, coco_json, random_weights, texture, tree_hash, write

REGION = "[net]\nwidth=32\nheight=32\n[conv]\nfilters=7\n[region]\nclasses=2\nanchors=1,1\n"


def renamed(run, **changes):
    model = Detector.load(run).model
    return write(Path("m.onnx"), replace(model, spec=replace(model.spec, **changes)).to_bytes())


@pytest.mark.parametrize("target", ["{}/private/a.tree", "../private/a.tree", "notes.txt"])
def test_a_cfg_cannot_name_any_file_as_its_tree(target):
    write(Path("private/a.tree"), "secret -1\nword -1")
    write(Path("model/notes.txt"), "secret\nword")
    cfg = write(Path("model/m.cfg"), f"{REGION}tree={target.format(Path.cwd())}")
    random_weights(cfg, cfg.with_suffix(".weights"))
    with pytest.raises(OnelookError, match="was not found"):
        Detector.load(cfg)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": "local-dir:private"}, "timm has no model"),
        ({"width": 1e6}, "impossible"),
        ({"size": [10**6, 10**6]}, "impossible"),
        ({"classes": 3}, "not the weights"),
    ],
)
def test_weights_cannot_name_a_folder_or_a_huge_network(run, change, message):
    with safetensors.safe_open(run.weights, "pt") as file:
        about = json.dumps(json.loads(file.metadata()["onelook"]) | change)
    tensors = safetensors.torch.load_file(run.weights)
    safetensors.torch.save_file(tensors, "w.safetensors", {"onelook": about})
    with pytest.raises(OnelookError, match=message):
        onelook.describe("w.safetensors")


@pytest.mark.parametrize(
    "config",
    [
        {"backbone": "local-dir:private"},
        {"backbone_config": {"model_type": "timm_backbone", "backbone": "local-dir:private"}},
    ],
)
def test_a_hub_folder_cannot_name_another_as_its_backbone(config):
    write(Path("hub/config.json"), {"model_type": "detr"} | config)
    with pytest.raises(OnelookError, match="timm has no model"):
        Detector.load("hf:hub")


def test_a_description_that_belies_its_graph_is_refused(run):
    with pytest.raises(OnelookError, match="not boxes and scores of its 1 classes"):
        Detector.load(renamed(run, classes=("one",)))(texture(0))


@pytest.mark.parametrize("iou", [True, 2, "0.5"])
def test_a_description_with_an_impossible_iou_is_refused(run, iou):
    with pytest.raises(OnelookError, match="description is damaged"):
        Detector.load(renamed(run, nms_iou=iou))


def test_a_model_s_name_stays_in_the_folder_of_its_export(run):
    (path,) = onelook.export(renamed(run, architecture="../..\\x\0"), "onnx", "deep/out")
    assert list(Path("deep").rglob("*.onnx")) == [path] and path.parent == Path("deep/out")


@pytest.mark.parametrize("to", ["voc", "yolo", "coco", "lines"])
def test_a_dataset_s_names_stay_in_the_folder_of_its_copy(cli, to):
    write(Path("set/..\\..\\b.jpg"), texture(1))
    write(Path("set/a.jpg"), texture(0))
    images = {name: [(1, (1, 2, 30, 40))] for name in ("../../a.jpg", "/tmp/../b.jpg")}
    write(Path("set/all.json"), coco_json(images, {1: "../../cat"}))
    before = tree_hash(Path())
    cli("data", "convert", "set", "--to", to, "--out", "a/b/out", "--missing-labels", "background")
    new = tree_hash(Path()).keys() - before.keys()
    assert new and all(path.is_relative_to("a/b/out") and "\\" not in path.name for path in new)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_at(cli, run, blocks, separator):
    shutil.copy(blocks / "images/图 70.jpg", "@a.jpg")
    model = renamed(run, classes=("a;=1+1;", " +1\t-1"))
    cli("predict", "@a.jpg", "-m", model, "--conf", 0.001, "--save", "csv", "--out", "o")
    with open("o/detections.csv", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert "=1+1" in "".join(cells) and "-1" in "".join(cells)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.skipif(sys.platform != "linux", reason="others take only names that are text")
def test_names_from_a_gbk_zip_stay_apart_in_a_run(blocks):
    for number, letter in enumerate("猫狗鸟鱼马牛羊猪鸡鸭"):
        stem = os.fsdecode(f"照片{letter}".encode("gbk"))
        write(Path(f"set/{stem}.jpg"), (blocks / f"images/图 {number}.jpg").read_bytes())
        write(Path(f"set/{stem}.xml"), (blocks / f"xml/图 {number}.xml").read_bytes())
    run = onelook.train("set", **QUICK)
    names = [*run.split()["train"], *run.split()["val"]]
    assert len(names) == 10 and all(Path("set", name).exists() for name in names)
    assert onelook.evaluate("set", run, split="all").trained_on == len(run.split()["train"])
