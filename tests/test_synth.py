import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from onelook import load_dataset
from onelook.data.synth.scene import paste, posed

from .making import texture, tree_hash, write


def sprite(colour, corners=5):
    """A polygon in a wide, faintly tinted margin."""
    image = Image.new("RGBA", (120, 100), (255, 255, 255, 6))
    ImageDraw.Draw(image).regular_polygon((50, 55, 30), corners, fill=colour)
    return image


@pytest.fixture
def parts(tmp_path):
    for name, colour in {"红": "red", "blue thing": "blue"}.items():
        for corners in range(3, 7):
            write(tmp_path / f"in/sprites/{name}/{corners}.png", sprite(colour, corners))
    for seed in range(6):
        write(tmp_path / f"in/backgrounds/{seed}.jpg", texture(seed, (300, 200)).convert("L"))
        shutil.copy(
            tmp_path / f"in/backgrounds/{seed}.jpg", tmp_path / f"in/backgrounds/{seed} copy.jpg"
        )
    write(tmp_path / "in/backgrounds/broken.jpg", b"no")
    return [
        "data",
        "synth",
        "--sprites",
        tmp_path / "in/sprites",
        "--backgrounds",
        tmp_path / "in/backgrounds",
        "--count",
        40,
        "--size",
        "160x120",
    ]


@given(st.integers(0, 10**6))
def test_boxes_are_tight_on_what_stays_visible(seed):
    rng, canvas = np.random.default_rng(seed), Image.new("RGB", (90, 70))
    sprites = []
    for i in range(8):
        shape = posed(sprite("white", 3 + i), rng.uniform(10, 50), rng.uniform(0, 360))
        sprites.append(Image.new("RGBA", shape.size, (i + 1, 0, 0)))
        sprites[-1].putalpha(shape.getchannel("A").point(lambda alpha: 255 * (alpha > 127)))
    placed = paste(canvas, sprites, rng)
    owner = np.array(canvas)[..., 0]
    assert set(np.unique(owner)) - {0} == {item.sprite + 1 for item in placed} and len(placed) > 3
    for item in placed:
        ys, xs = np.nonzero(owner == item.sprite + 1)
        assert item.box == (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
        assert len(xs) >= np.count_nonzero(np.array(sprites[item.sprite])[..., 3]) / 2


def test_one_object_a_picture_has_its_class_and_no_margin(cli, parts, tmp_path):
    cli(*parts, "--objects", 1, "--scale", "0.3-0.6", "--to", "yolo", "--out", tmp_path / "out")
    dataset = load_dataset(tmp_path / "out")
    assert dataset.splits == {"train": 28, "val": 6, "test": 6} and not dataset.problems
    for sample in dataset.samples:
        red, _, blue = np.array(Image.open(sample.file), int).transpose(2, 0, 1)
        (name,) = sample.truth.names
        ys, xs = np.nonzero((red - blue if name == "红" else blue - red) > 60)
        assert sample.truth.boxes[0] == pytest.approx(
            [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], abs=2.1
        )


def test_splits_share_nothing_and_a_seed_repeats(cli, parts, tmp_path):
    before = tree_hash(tmp_path / "in")
    assert "broken.jpg" in cli(*parts, "--out", tmp_path / "a").err
    made = json.loads((tmp_path / "a/sources.json").read_bytes())["pictures"]
    splits_of = {}
    for sample in load_dataset(tmp_path / "a").samples:
        used = made[sample.name]
        assert [file.split("/")[0] for file in used["sprites"]] == sample.truth.names
        for file in [used["background"].replace(" copy", ""), *used["sprites"]]:
            splits_of.setdefault(file, set()).add(sample.split)
    assert len(splits_of) == 14 and all(len(splits) == 1 for splits in splits_of.values())
    cli(*parts, "--out", tmp_path / "b")
    cli(*parts, "--out", tmp_path / "c", "--seed", 1)
    assert tree_hash(tmp_path / "a") == tree_hash(tmp_path / "b") != tree_hash(tmp_path / "c")
    assert tree_hash(tmp_path / "in") == before


def test_one_sprite_cannot_be_split(cli, parts, tmp_path):
    shutil.rmtree(tmp_path / "in/sprites")
    write(tmp_path / "in/sprites/only.png", sprite("red"))
    assert "--val 0 --test 0" in cli(*parts, "--out", tmp_path / "out", fails=True).err
    cli(*parts, "--out", tmp_path / "out", "--val", 0, "--test", 0)
    assert load_dataset(tmp_path / "out").classes == ("sprites",)
    assert (
        "LOW-HIGH"
        in cli(
            *parts, "--out", tmp_path / "x", "--val", 0, "--test", 0, "--scale", 2, fails=True
        ).err
    )
