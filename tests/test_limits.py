"""Past each limit that the manual states, the refusal is clear, in little memory and time."""

import json
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from onelook import OnelookError, load_dataset, train
from onelook.core.reading import parse_yaml

from .making import SMALL_CFG, boxes_of, coco_json, kinds, texture, voc_xml, write

pytest.importorskip("resource")
# The cap is on address space, of which each thread of a library takes some.
CAPPED = """import resource
resource.setrlimit(resource.RLIMIT_AS, (3 << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from onelook.cli.main import main; main()"""
FEW_THREADS = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
GOOD = {"good.jpg": texture(0), "good.xml": voc_xml([("cat", (1, 2, 30, 40))]), "a.jpg": texture(1)}


def capped(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | FEW_THREADS,
        timeout=120,
    )
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return done


def hollow(megabytes):
    def make(path):
        with path.open("wb") as file:
            file.truncate((megabytes << 20) + 1)

    return make


def laughs(name):
    lines = [f"{name}0: &{name}0 [x]"]
    lines += [f"{name}{n + 1}: &{name}{n + 1} [{f'*{name}{n},' * 9}]" for n in range(12)]
    return "\n".join(lines) + "\n"


def png_header(side):
    header = b"IHDR" + struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
    chunks = (
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c))
        for c in (header, b"IDAT")
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


JPEG_HEADER = (
    b"\xff\xd8\xff\xc0" + struct.pack(">HBHHB", 11, 8, 65000, 65000, 1) + b"\1\x11\0\xff\xda\0\2"
)
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 9}">' for n in range(12))
LABELS = {
    "large XML": ({"a.xml": hollow(256)}, "over 256 MB"),
    "large JSON": ({"a.json": hollow(1024)}, "over 1,024 MB"),
    "a pipe": ({"a.xml": os.mkfifo}, "not an ordinary file"),
    "a device": ({"a.txt": lambda path: path.symlink_to("/dev/zero")}, "not an ordinary file"),
    "deep XML": ({"a.xml": "<a>" * 100_000 + "</a>" * 100_000}, "depth"),
    "entities": (
        {"a.xml": f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotation b="&e12;"/>'},
        "not valid XML",
    ),
    "deep JSON": ({"a.json": "[" * 1_000_000}, "nested too deeply"),
    "deep YAML": ({"data.yaml": "names: " + "[" * 1_000_000}, "100 levels"),
    "long YAML": ({"data.yaml": "#" * (3 << 20)}, "over 2 MB"),
    "aliases": ({"data.yaml": laughs("a") + laughs("b") + "train: *a12\nval: *b12"}, "aliases"),
    "boxes": ({"a.txt": "0 .5 .5 .1 .1\n" * 200_000}, "over 10,000 boxes"),
    "digits": ({"a.txt": "cat 1 2 3 " + "4" * 500_000 + "x"}, "no label format"),
    "folders": ({"a.json": coco_json({"x/" * 500_000 + "b.jpg": []}, {1: "cat"})}, "not there"),
    "PNG pixels": ({"b.png": png_header(60_000), "b.xml": voc_xml([])}, "178 megapixels"),
    "JPEG pixels": ({"b.jpg": JPEG_HEADER, "b.xml": voc_xml([])}, "178 megapixels"),
}


@pytest.mark.parametrize("case", LABELS)
def test_a_file_past_a_limit_is_named_and_the_rest_is_read(case):
    files, message = LABELS[case]
    for name, content in (GOOD | files).items():
        content(Path("set", name)) if callable(content) else write(Path("set", name), content)
    found = json.loads(capped("data", "check", "set", "--json").stdout)
    assert (found["images"], found["boxes"]) == (1, 1)
    assert any(message in p["detail"] and p["file"] in files for p in found["problems"])


def cfg(layers):
    return {"m.cfg": SMALL_CFG.replace("[maxpool]", f"{layers}[maxpool]"), "m.weights": bytes(20)}


REGION = (
    "[net]\nwidth=32\nheight=32\n[conv]\nfilters=7\n[region]\nclasses=2\nanchors=1,1\ntree=m.tree"
)
MODELS = {
    "layers": (cfg("[dropout]\n" * 100_000), "more than 2,000 layers"),
    "weights": (cfg("[conv]\nfilters=999999\nsize=255\npad=1\n"), "past the limits"),
    "values": (cfg("[upsample]\nstride=64\n" * 2), "past the limits"),
    "large cfg": ({"m.cfg": hollow(8)}, "over 8 MB"),
    "deep tree": (
        cfg("") | {"m.cfg": REGION, "m.tree": "".join(f"n {n - 1}\n" for n in range(50_000))},
        "64 deep",
    ),
    "large model": ({"m.onnx": hollow(2048)}, "over 2,048 MB"),
}


@pytest.mark.parametrize("case", MODELS)
def test_a_model_past_a_limit_is_refused(case):
    files, message = MODELS[case]
    for name, content in (GOOD | files).items():
        content(Path(name)) if callable(content) else write(Path(name), content)
    done = capped("predict", "a.jpg", "-m", next(iter(files)))
    assert done.returncode == 1 and message in done.stderr


def test_a_huge_picture_file_is_not_read(run, cli):
    hollow(1024)(Path("a.jpg"))
    assert "over 1,024 MB" in cli("predict", "a.jpg", "-m", run.folder, fails=True).err


def test_a_picture_at_the_limit_of_boxes_is_read_and_scored():
    corners = [(x, y, x + 8, y + 8) for x in range(0, 1000, 10) for y in range(0, 1000, 10)]
    write(Path("set/a.png"), texture(0, (1000, 1000)))
    write(Path("set/a.xml"), voc_xml([("dot", box) for box in corners], (1000, 1000)))
    write(Path("found/a.txt"), "".join(f"dot 0.5 {a} {b} {c} {d}\n" for a, b, c, d in corners))
    dataset = load_dataset("set")
    assert len(boxes_of(dataset)["a.png"]) == 10_000 and not kinds(dataset)
    scores = json.loads(capped("eval", "set", "--detections", "found", "--json").stdout)
    assert scores["voc"] == pytest.approx(1)


def test_ordinary_aliases_work_and_tags_build_nothing():
    text = "a: &x [no, 01]\nb: *x\nc: !!python/object/apply:os.getcwd []"
    assert parse_yaml(text) == {"a": ["no", "01"], "b": ["no", "01"], "c": []}


def test_a_config_is_held_to_the_same_limits(blocks):
    with pytest.raises(OnelookError, match="aliases"):
        train(blocks, config=write(Path("c.yaml"), laughs("a")))
