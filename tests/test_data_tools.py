"""`data check`, `data split` and `data anchors`."""

import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageEnhance

import onelook
from onelook import Detections, OnelookError
from onelook.data.copies import SIMILAR, fingerprint, group_copies
from onelook.data.dataset import Sample
from onelook.data.split import shares_of, split_samples

from .making import TINY, texture, tree_hash, voc_xml, write

BOX = (10, 20, 50, 60)


def unit_vectors(rng, n):
    vectors = rng.standard_normal((n, 144))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def nudged(rng, vectors, by):
    moved = vectors + by * unit_vectors(rng, len(vectors))
    return moved / np.linalg.norm(moved, axis=1, keepdims=True)


def samples_of(labels):
    classes = tuple("abcde")
    return [
        Sample("", f"{i:04}", (100, 80), Detections(np.array([BOX] * len(k)), k, classes))
        for i, k in enumerate(labels)
    ]


@pytest.fixture
def messy(tmp_path):
    root = tmp_path / "messy"
    for i in range(8):
        split = "train" if i < 5 else "test"
        write(root / f"{split}/{i}.jpg", texture(i))
        write(
            root / f"{split}/{i}.xml", voc_xml([("cat", BOX), ("dog", (1, 1, 9, 9))][: 2 - i // 5])
        )
    write(root / "test/5.jpg", ImageEnhance.Brightness(texture(0)).enhance(0.8), quality=30)
    shutil.copy(root / "train/1.jpg", root / "train/2.jpg")
    write(root / "train/3.jpg", (root / "train/3.jpg").read_bytes()[:900])
    write(root / "train/4.xml", voc_xml([]))
    write(root / "test/6.xml", voc_xml([("cat", BOX), ("cat", (5, 5, 5, 5))]))
    write(root / "train/new.jpg", texture(9))
    return root


def test_check_gives_all_of_it(cli, messy):
    before = tree_hash(messy)
    found = cli("data", "check", messy, "--json").json
    assert (found["images"], found["boxes"], found["backgrounds"], found["unlabelled"]) == (
        7,
        9,
        1,
        1,
    )
    assert found["classes"] == {"cat": 6, "dog": 3} and found["splits"] == {"train": 4, "test": 3}
    assert found["account"] == {"read": 12, "kept": 9, "repaired": 0, "dropped": 3}
    assert found["box_sizes"] == {"small": 3, "medium": 6, "large": 0, "median": [40, 40]}
    assert {(p["file"], p["kind"], p["action"]) for p in found["problems"]} == {
        ("test/6.xml", "zero-area", "dropped"),
        ("train/new.jpg", "unlabelled", "skipped"),
        ("train/3.jpg", "unreadable-picture", "skipped"),
        ("test/5.jpg", "leak", "noted"),
        ("train/2.jpg", "copy", "noted"),
        (".", "class-not-in-split", "noted"),
    }
    assert not list(Path().iterdir())
    said = cli("data", "check", messy).out
    assert all(p["file"] in said and p["detail"] in said for p in found["problems"])
    assert Path("runs/check/report.html").exists() and tree_hash(messy) == before


def test_check_lists_the_problems_of_a_dataset_without_a_usable_box(cli, tmp_path):
    write(tmp_path / "a.jpg", texture(0))
    write(tmp_path / "a.txt", "0 30 40 20 20")
    assert (
        cli("data", "check", tmp_path, "--json", fails=True).json["problems"][-1]["kind"]
        == "pixel-values"
    )
    assert "looks like pixels" in cli("data", "check", tmp_path, fails=True).out


@given(st.integers(0, 10**6))
def test_the_search_finds_the_groups_that_comparing_all_pairs_does(seed):
    rng = np.random.default_rng(seed)
    vectors = unit_vectors(rng, 120)
    for _ in range(3):  # copies of copies make chains
        vectors = np.vstack([vectors, nudged(rng, vectors[-30:], 0.45)])
    vectors = rng.permutation(vectors)
    reach = vectors @ vectors.T >= SIMILAR
    for _ in range(3):
        reach = reach.astype(np.float32) @ reach > 0
    assert group_copies(vectors).tolist() == reach.argmax(1).tolist()


def test_a_slow_pan_is_one_group_and_other_scenes_are_not():
    wide = np.array(texture(0, (400, 200)))
    frames = [np.ascontiguousarray(wide[:, x : x + 240]) for x in range(0, 160, 4)]
    others = [np.array(texture(seed)) for seed in range(1, 30)]
    groups = group_copies([fingerprint(pixels) for pixels in frames + others])
    assert groups.tolist() == [0] * 40 + list(range(40, 69))


@given(st.integers(0, 10**6), st.integers(20, 200))
def test_a_split_uses_each_picture_once_and_keeps_copies_together(seed, n):
    rng = np.random.default_rng(seed)
    labels = [rng.integers(0, 3, rng.integers(0 if i % 2 else 1, 3)) for i in range(n)]
    samples, prints = samples_of(labels), unit_vectors(rng, n)
    prints[-4:] = nudged(rng, prints[:4], 0.2)
    shares = shares_of(0.2, 0.1)
    parts = split_samples(samples, prints, shares, seed).parts
    side = {sample: name for name, part in parts.items() for sample in part}
    assert sum(map(len, parts.values())) == len(side) == n
    assert [side[s] for s in samples[:4]] == [side[s] for s in samples[-4:]]
    assert all(
        abs(len(parts[name]) - share * n) <= 2 and any(len(s.truth) for s in parts[name])
        for name, share in shares.items()
    )
    order = random.Random(seed).sample(range(n), n)
    assert split_samples([samples[i] for i in order], prints[order], shares, seed).parts == parts


@given(st.integers(0, 10**6))
def test_a_split_is_stratified_even_for_a_rare_class(seed):
    labels = [[0]] * 100 + [[1]] * 40 + [[0, 2]] * 3 + [[]] * 20 + [[3]]
    samples, prints = samples_of(labels), unit_vectors(np.random.default_rng(0), len(labels))
    parts = split_samples(samples, prints, shares_of(0.2, 0.1), seed).parts

    def having(label):
        return [sum(label in s.truth.labels for s in part) for part in parts.values()]

    assert having(2) == [1, 1, 1] and having(3) == [1, 0, 0]
    assert having(1) == pytest.approx([28, 8, 4], abs=1) and having(0) == pytest.approx(
        [72, 21, 10], abs=2
    )
    assert split_samples(samples, prints, shares_of(0.2, 0.1), seed + 1).parts != parts


def test_twenty_pictures_give_every_class_to_validation():
    samples = samples_of([[i % 4] for i in range(20)])
    val = split_samples(
        samples, unit_vectors(np.random.default_rng(0), 20), shares_of(0.2, 0), 0
    ).parts["val"]
    assert sorted(sample.truth.names[0] for sample in val) == list("abcd")


def test_a_fixed_camera_is_still_split_but_with_a_caveat():
    rng = np.random.default_rng(0)
    view, samples = np.repeat(unit_vectors(rng, 1), 40, 0), samples_of([[0]] * 40)
    split = split_samples(samples, nudged(rng, view, 0.25), shares_of(0.2, 0), 0)
    assert len(split.parts["val"]) == 8 and "look alike" in split.caveat
    with pytest.raises(OnelookError, match="Too few different pictures"):
        split_samples(samples, view, shares_of(0.2, 0), 0)


def test_the_lists_are_used_by_other_commands_even_after_a_move(cli, blocks, tmp_path):
    data = shutil.copytree(blocks, tmp_path / "here/data")
    before = tree_hash(data)
    cli(
        "data",
        "split",
        data,
        "--out",
        tmp_path / "here/split",
        "--val",
        0.25,
        "--test",
        0,
        "--classes",
        "红 block",
    )
    lists = {
        n: (tmp_path / f"here/split/{n}.txt").read_text("utf-8").splitlines()
        for n in ("train", "val", "test")
    }
    assert [len(paths) for paths in lists.values()] == [60, 20, 0] and tree_hash(data) == before
    assert {Path(p) for paths in lists.values() for p in paths} == set((data / "images").iterdir())

    moved = (tmp_path / "here").rename(tmp_path / "there")
    run = onelook.train(moved / "split", epochs=1, **TINY)
    assert {Path(name).name for name in run.split()["val"]} == {Path(p).name for p in lists["val"]}
    assert onelook.Detector.load(run).classes == ("红 block",)
    shutil.rmtree(moved / "data")
    assert "no longer there" in cli("data", "check", moved / "split", fails=True).err


def test_a_saved_split_holds_when_a_picture_is_deleted(cli, tmp_path):
    for n in range(20):
        write(tmp_path / f"data/{n % 2}/{n // 2}.jpg", texture(n))
        write(tmp_path / f"data/{n % 2}/{n // 2}.xml", voc_xml([("a", BOX)]))
    cli("data", "split", tmp_path / "data", "--out", "split")
    before = {sample.name: sample.split for sample in onelook.load_dataset("split").samples}
    for name in [name for name, split in before.items() if split == "test"]:
        (tmp_path / "data" / name).unlink()
        del before[name]
    assert {sample.name: sample.split for sample in onelook.load_dataset("split").samples} == before
    assert "Give its folder" in cli("data", "check", "split/train.txt", fails=True).err


@pytest.fixture
def three_shapes(tmp_path):
    """200×100 pictures, so that at size 400 a letterbox doubles each box."""
    rng = np.random.default_rng(0)
    for i in range(30):
        shapes = [(80, 40), (4, 8), (20, 20)] * rng.uniform(0.97, 1.03, (3, 2))
        write(tmp_path / f"train/{i}.png", texture(0, (200, 100)))
        write(
            tmp_path / f"train/{i}.xml",
            voc_xml([("a", (0, 0, *shape)) for shape in shapes], (200, 100)),
        )
    write(tmp_path / "test/0.png", texture(0, (200, 100)))
    write(tmp_path / "test/0.xml", voc_xml([("a", (0, 0, 199, 2))], (200, 100)))
    return tmp_path


def test_anchors_are_in_input_pixels_from_training_boxes_alone(cli, three_shapes):
    before = tree_hash(three_shapes)
    found = cli("data", "anchors", three_shapes, "-k", 3, "--size", 400, "--json").json
    assert np.array(found["anchors"]) == pytest.approx(
        np.array([[8, 16], [40, 40], [160, 80]]), rel=0.01
    )
    assert found["members"] == [30, 30, 30] and 0.95 < found["mean_iou"] < 0.99
    stretched = cli(
        "data", "anchors", three_shapes, "-k", 3, "--size", 400, "--resize", "stretch", "--json"
    ).json
    assert stretched["anchors"][2] == pytest.approx([160, 160], rel=0.01)
    said = cli("data", "anchors", three_shapes, "-k", 3, "--size", 400).out
    assert re.search(r"anchors = 8,16,  40,40,  1(59|60|61),80\nnum = 3", said)
    assert re.search(r"1\.2[456] x 1\.2[456] +(0\.99|1\.0[01]) +30", said)
    for k in (0, 91):
        assert "Give 1 to 90" in cli("data", "anchors", three_shapes, "-k", k, fails=True).err
    assert tree_hash(three_shapes) == before
