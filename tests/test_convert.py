import json

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from onelook import Dataset, Detections, load_dataset
from onelook.data.dataset import Sample
from onelook.data.formats import FORMATS
from onelook.data.write import convert, writer

from .making import boxes_of, coco_json, kinds, texture, tree_hash, voc_xml, write

WRITABLE = [f.name for f in FORMATS if f.writer]
names = st.text("ab 猫<&'\"#:,.-01", min_size=1, max_size=6).map(str.strip).filter(bool)
stems = st.text("ab 图.#-01", min_size=1, max_size=6).map(lambda s: s.strip(" .")).filter(bool)


@st.composite
def pictures(draw):
    size = draw(st.tuples(st.integers(20, 300), st.integers(20, 300)))
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(0, 4))
    corners = rng.uniform(0, 0.45, (n, 2)), rng.uniform(0.55, 1.1, (n, 2)).clip(max=1)
    flags = rng.random((2, n)) < 0.25
    return (
        size,
        np.hstack(corners) * np.tile(size, 2),
        rng.integers(0, 99, n),
        flags,
        draw(st.sampled_from(["train", "val", "test", None])),
    )


@pytest.mark.parametrize("to", WRITABLE)
@settings(max_examples=25)
@given(
    st.lists(names, min_size=1, max_size=4, unique=True),
    st.dictionaries(stems, pictures(), max_size=6),
)
def test_any_dataset_comes_back(tmp_path_factory, to, classes, contents):
    root, classes, holds = tmp_path_factory.mktemp("trip"), tuple(classes), writer(to).holds
    one = (50, 50), np.array([[1, 2, 30, 40]]), np.array([0]), np.zeros((2, 1), bool), "train"
    samples = []
    for stem, (size, boxes, labels, (difficult, crowd), split) in (contents | {"z": one}).items():
        file = write(root / f"in/{stem}.png", texture(0, size))
        truth = Detections(
            boxes, labels % len(classes), classes, None, difficult, crowd & ("crowd" in holds)
        )
        samples.append(Sample(str(file), file.name, size, truth, split))
    convert(Dataset(root / "in", classes, tuple(samples)), to, root / "out")

    back = load_dataset(root / "out")
    assert back.classes == classes and len(back) == len(samples)
    assert kinds(back) == ["no-split" for sample in samples if sample.split is None]
    by_stem = {sample.stem: sample for sample in back.samples}
    for sample in samples:
        other = by_stem[sample.stem]
        assert (other.size, other.split, other.truth.names) == (
            sample.size,
            sample.split,
            sample.truth.names,
        )
        assert other.truth.boxes == pytest.approx(
            sample.truth.boxes, abs=0.002 if "fractions" in holds else 0.5
        )
        assert other.path.read_bytes() == sample.path.read_bytes()
        for flag in {"difficult", "crowd"} & set(holds):
            assert other.truth.flag(flag).tolist() == sample.truth.flag(flag).tolist()


@pytest.fixture
def coco(tmp_path):
    """Sparse ids, a crowd, a difficult box, a background, and one name in two splits."""
    for seed, split in enumerate(["train", "test"]):
        content = coco_json(
            {"a.jpg": [(7, (1.5, 2, 30, 40)), (3, (5, 5, 9, 9)), (3, (0, 0, 90, 70))], "b.ppm": []},
            {1: "猫", 3: "dog", 7: "fox"},
        )
        content["annotations"][1]["difficult"], content["annotations"][2]["iscrowd"] = 1, 1
        write(tmp_path / f"in/{split}/labels.json", content)
        for name in ("a.jpg", "b.ppm"):
            write(tmp_path / f"in/{split}/{name}", texture(seed))
    return tmp_path / "in"


def test_pycocotools_reads_our_coco_with_the_original_ids(cli, coco, tmp_path):
    cli("data", "convert", coco, "--to", "coco", "--out", tmp_path / "out")
    for split in ("train", "test"):
        file = tmp_path / f"out/annotations/instances_{split}.json"
        theirs = COCO(file)
        assert {i: c["name"] for i, c in theirs.cats.items()} == {1: "猫", 3: "dog", 7: "fox"}
        assert [(a["category_id"], a["bbox"], a["iscrowd"]) for a in theirs.imgToAnns[1]] == [
            (7, [1.5, 2, 30, 40], 0),
            (3, [5, 5, 9, 9], 0),
            (3, [0, 0, 90, 70], 1),
        ]
        assert all(
            (tmp_path / "out/images" / split / i["file_name"]).exists()
            for i in theirs.imgs.values()
        )
        assert (
            len(
                theirs.loadRes(
                    [{"image_id": 2, "category_id": 1, "bbox": [1, 1, 2, 2], "score": 1}]
                ).anns
            )
            == 1
        )
        assert file.read_bytes().isascii() and 0 not in theirs.anns


@pytest.mark.parametrize(
    ("to", "boxes", "reported"),
    [
        ("voc", 6, ["crowd flag of 2 boxes", "marked difficult", "ids"]),
        ("yolo", 4, ["difficult flag of 2", "so they are left out", "val points at images/test"]),
        ("lines", 4, ["so they are rounded"]),
    ],
)
def test_what_a_format_cannot_hold_is_reported(cli, coco, tmp_path, to, boxes, reported):
    before = tree_hash(coco)
    said = cli("data", "convert", coco, "--to", to, "--out", tmp_path / "out").err
    assert all(words in said for words in [*reported, "Renamed to be unique"])
    back = load_dataset(tmp_path / "out")
    assert back.splits == {"train": 2, "test": 2} and back.tally()["kept"] == boxes
    assert {s.path.name for s in back.samples} == {"a.jpg", "a-2.jpg", "b.png", "b-2.png"}
    assert tree_hash(coco) == before


def test_yolo_has_what_labelimg_and_ultralytics_look_for(cli, coco, tmp_path):
    cli("data", "convert", coco, "--to", "yolo", "--out", tmp_path / "out")
    config = yaml.safe_load((tmp_path / "out/data.yaml").read_bytes())
    assert config["names"] == {0: "猫", 1: "dog", 2: "fox"}
    assert all((tmp_path / "out" / config[key]).is_dir() for key in ("train", "val", "test"))
    assert (tmp_path / "out/labels/test/classes.txt").read_text("utf-8") == "猫\ndog\nfox\n"
    row = (tmp_path / "out/labels/test/a.txt").read_text().split()[:5]
    assert list(map(float, row)) == [2, 0.165, 0.275, 0.3, 0.5]


def test_a_picture_named_classes_does_not_replace_the_class_list(cli, tmp_path):
    write(tmp_path / "in/classes.jpg", texture(0))
    write(tmp_path / "in/classes.xml", voc_xml([("a", (1, 1, 9, 9))]))
    cli("data", "convert", tmp_path / "in", "--to", "yolo", "--out", tmp_path / "out")
    back = load_dataset(tmp_path / "out")
    assert list(boxes_of(back).values()) == [[("a", (1, 1, 9, 9))]] and back.splits == {}


def test_a_name_in_a_label_file_cannot_lead_outside(cli, tmp_path):
    write(tmp_path / "in/a.jpg", texture(0))
    write(
        tmp_path / "in/x.json",
        json.dumps(coco_json({"../../a.jpg": [(1, (1, 1, 9, 9))]}, {1: "../up"})),
    )
    cli("data", "convert", tmp_path / "in", "--to", "voc", "--out", tmp_path / "deep/out")
    assert {p.parts[0] for p in tree_hash(tmp_path)} == {"in", "deep"} and [
        p.name for p in (tmp_path / "deep").iterdir()
    ] == ["out"]


def test_a_damaged_picture_is_left_out_and_the_rest_converted(cli, coco, tmp_path):
    write(coco / "test/b.ppm", (coco / "test/b.ppm").read_bytes()[:500])
    said = cli("data", "convert", coco, "--to", "voc", "--out", tmp_path / "out").err
    assert "test/b.ppm: damaged or cut short" in said and len(load_dataset(tmp_path / "out")) == 3


def test_refusals(cli, coco, tmp_path):
    def refused(to, out):
        return cli("data", "convert", coco, "--to", to, "--out", out, fails=True).err

    assert "voc, coco, yolo, lines" in refused("cvat", tmp_path / "out")
    assert "lies inside" in refused("voc", coco / "out")
    assert "already exists" in refused("voc", write(tmp_path / "used/keep.txt", "x").parent)
