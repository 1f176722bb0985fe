"""What `predict` keeps, and the files that it saves."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import onelook
from onelook import Detector
from onelook.core.boxes import iou
from onelook.core.options import DetectOptions
from onelook.core.spec import ModelSpec, Sizing
from onelook.inference.model_file import Candidates
from onelook.inference.postprocess import Policy, postprocess
from onelook.inference.tiles import tiles
from onelook.media.resize import prepare

from .making import NAMES, boxes_of, scene, tree_hash, write


@pytest.fixture
def photos(blocks):
    for name, number in [("a.jpg", 70), ("a.png", 71), ("=子/a.jpg", 72)]:
        write(Path("photos", name), Image.open(blocks / f"images/图 {number}.jpg"))
    write(Path("photos/empty.png"), Image.new("RGB", (128, 96), "grey"))
    return Path("photos")


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, ["cat", "dog", "sofa"]),
        ({"best_class": True}, ["cat", "sofa"]),
        ({"agnostic": True}, ["cat"]),
        ({"agnostic": True, "classes": "Dog, couch"}, ["dog"]),
        ({"classes": ["sofa"], "limit": 1}, ["sofa"]),
    ],
)
def test_which_candidates_are_kept(options, kept):
    spec = ModelSpec("x", ("cat", "dog", "sofa"), Sizing((64, 64)), "MIT")
    found = Candidates(
        np.array([[0, 0, 30, 30], [1, 1, 30, 30]], "f"),
        np.array([[0.9, 0.8, 0], [0, 0.5, 0.6]], "f"),
    )
    source = prepare(np.zeros((64, 64, 3), np.uint8), spec.sizing)
    assert postprocess(found, source, Policy.of(spec, DetectOptions(**options))).names == kept


def test_the_best_score_is_of_a_wanted_class_and_a_list_may_hold_folders(run, photos):
    pixels = np.full((96, 128, 3), 128, np.uint8)
    pixels[30:60, 30:60] = (230, 30, 30)
    *others, red = Detector.load(run).stream([photos, pixels], classes=NAMES[1])
    assert len(others) == 4 and red.best_score < 0.3


def test_mistaken_options_are_explained(cli, run, photos):
    for flags, message in (
        (["--classes", "红 blok"], "Did you mean"),
        (["--save", "jsonI"], "Did you mean 'jsonl'"),
    ):
        assert message in cli("predict", photos, "-m", run.folder, *flags, fails=True).err
    assert not Path("runs").exists()
    with pytest.raises(onelook.OnelookError, match="Did you mean 'conf'"):
        Detector.load(run)(photos / "a.jpg", confs=0.5)


@pytest.mark.parametrize("mode", ["stretch", "letterbox"])
def test_each_way_of_resizing_finds_the_objects(run, mode):
    pixels, objects = scene(np.random.default_rng(99), (160, 120))
    found = Detector.load(run, resize=mode)(pixels, conf=0.3)
    assert iou(np.array([box for _, box in objects]), found.boxes).max(1).min() > 0.7


def test_every_kind_of_file_holds_the_same_detections(cli, run, photos):
    before, kinds = tree_hash(photos), "jsonl,csv,txt,voc,yolo,coco,lines"
    outcome = cli(
        "predict", photos, "-m", run.folder, "--json", "--count", "--out", "out", "--save", kinds
    )
    lines, found = outcome.lines, [d for line in outcome.lines for d in line["detections"]]
    assert len(found) == 6 and "In all: " in outcome.err and tree_hash(photos) == before
    assert [sum(line.pop("counts").values()) for line in lines] == [2, 2, 0, 2]
    assert [
        json.loads(line) for line in Path("out/detections.jsonl").read_text("utf-8").splitlines()
    ] == lines
    with open("out/detections.csv", encoding="utf-8-sig", newline="") as file:
        assert [(r["name"], float(r["score"]), float(r["left"])) for r in csv.DictReader(file)] == [
            (d["name"], d["score"], d["box"][0]) for d in found
        ]
    texts = [
        Path("out/txt", name).read_text("utf-8")
        for name in ("a.txt", "a.png.txt", "empty.txt", "=子/a.txt")
    ]
    rows = [line.rsplit(maxsplit=5) for text in texts for line in text.splitlines()]
    assert [(name, list(map(float, box))) for name, _, *box in rows] == [
        (d["name"], d["box"]) for d in found
    ]
    for kind in ("voc", "yolo", "coco", "lines"):
        labelled = boxes_of(onelook.load_dataset(Path("out", kind)))
        boxes = sorted((box, name) for picture in labelled.values() for name, box in picture)
        assert len(labelled) == 4 and boxes == sorted(
            (tuple(np.round(d["box"])), d["name"]) for d in found
        )
    first = tree_hash(Path("out"))
    cli("predict", photos, "-m", run.folder, "--out", "out", "--save", kinds)
    assert first.items() < tree_hash(Path("out")).items() and Path("out/txt-2/a.txt").exists()


def test_saved_detections_score_as_the_model_does(cli, run, blocks):
    flags = [
        "--conf",
        0.001,
        "--limit",
        300,
        "--no-draw",
        "--save",
        "txt,coco-results",
        "--out",
        "out",
    ]
    cli("predict", blocks / "images", "-m", run.folder, *flags)
    expected = onelook.evaluate(blocks, run).scores.ap
    for saved in ("out/txt", "out/coco-results.json"):
        assert onelook.evaluate(blocks, detections=saved).scores.ap == pytest.approx(
            expected, abs=2e-3
        )
    assert not list(Path("out").glob("*.jpg"))


def test_a_coco_model_s_results_have_coco_s_ids(cli, real_data):
    data, model = real_data / "coco-val", real_data / "darknet/pretrained/yolo-fastest-1.1.cfg"
    cli(
        "predict",
        *sorted(data.rglob("*.jpg"))[:9],
        "-m",
        model,
        "--no-draw",
        "--save",
        "coco-results",
        "--out",
        "o",
    )
    truth = COCO(next(data.rglob("*.json")))
    results = truth.loadRes("o/coco-results.json").anns.values()
    assert {
        truth.cats[r["category_id"]]["name"][:3] == r["category_name"][:3]
        for r in results
        if r["category_name"] not in ("sofa", "aeroplane", "tvmonitor")
    } == {True}


@pytest.mark.parametrize("names", [("../=cmd|x", "..\\=CMD?x"), ("con", "=1+1")])
def test_names_stay_text_in_crops_and_tables(cli, run, photos, names):
    model = Detector.load(run).model
    write(Path("m.onnx"), replace(model, spec=replace(model.spec, classes=names)).to_bytes())
    lines = cli(
        "predict", photos, "-m", "m.onnx", "--crop", "--save", "csv", "--json", "--out", "deep/out"
    ).lines
    crops = list(Path("deep/out/crops").glob("*/**/*-?.*"))
    assert (
        len(crops) == 6
        and os_safe(Path("deep/out/crops"))
        and [p.name for p in Path("deep").iterdir()] == ["out"]
    )
    left, top, right, bottom = lines[1]["detections"][0]["box"]
    (crop,) = (np.array(Image.open(path)) for path in crops if path.name == "a.png-1.png")
    assert np.array_equal(
        crop,
        np.array(Image.open(photos / "a.png"))[
            int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))
        ],
    )
    with open("deep/out/detections.csv", encoding="utf-8-sig", newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def os_safe(folder):
    names = [path.name.lower() for path in folder.iterdir()]
    return len(set(names)) == 2 and not any(
        set(name) & set("\\|?") or name == "con" for name in names
    )


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(100, 700), st.data())
def test_a_small_object_is_whole_in_some_smallest_tile(width, height, side, data):
    x, y = (data.draw(st.integers(0, n - 1)) for n in (width, height))
    right, bottom, every = (
        min(width, x + side // 4),
        min(height, y + side // 4),
        list(tiles((width, height), side)),
    )
    assert every[-1] == (0, 0, width, height)
    assert any(
        a <= x and b <= y and right <= c <= a + 1.25 * side and bottom <= d for a, b, c, d in every
    )


def test_tiles_find_small_and_large_objects_once_each(run):
    rng, truth = np.random.default_rng(0), [(900, 600, 1200, 900)]
    pixels = np.tile(scene(rng, (160, 120), 0)[0], (8, 8, 1))
    truth += [(x, y, x + 30, y + 30) for x in range(15, 800, 110) for y in range(20, 900, 190)]
    for left, top, right, bottom in truth:
        pixels[top:bottom, left:right] = (230, 30, 30)
    detector = Detector.load(run)
    whole, tiled = (
        detector(pixels, conf=0.4, classes=NAMES[0], tile=tile) for tile in (False, True)
    )
    assert len(whole) < 5 and (iou(np.array(truth), tiled.boxes).max(1) > 0.6).all()
    assert len(tiled) <= len(truth) + 2
