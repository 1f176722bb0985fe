"""Editing label files in place, and the labelling server without a browser."""

import os
import random
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

import onelook
from onelook import OnelookError
from onelook.data.editing.rewrite import Edited
from onelook.data.editing.workspace import Conflict, Workspace

from .making import boxes_of, coco_json, serving, texture, tree_hash, voc_xml, write

NEW = Edited("狗 dog", (10, 20, 50, 60))


def folder(files):
    for name, content in files.items():
        write(Path("set", name), texture(0) if content is None else content)
    return Workspace(Path("set"))


def edit(workspace, name, change, background=False):
    sheet = workspace.open(name)
    return workspace.save(name, sheet.text, sheet.version, change(sheet.boxes), background)


def test_voc_keeps_all_that_it_does_not_know():
    part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><attr k='v'>帽</attr>"
    objects = [("猫", (1.25, 2, 30, 40), part), ("flat", (5, 5, 5, 9)), ("gone", (1, 1, 9, 9))]
    text = voc_xml(objects, (0, 0)).replace(
        "<annotation>", '<annotation verified="yes"><!-- 注释 --><owner>me</owner>'
    )
    workspace = folder(
        {"a.jpg": None, "a.xml": f'<?xml version="1.0" encoding="GBK"?>{text}'.encode("gbk")}
    )
    assert "no area" in workspace.open("a.jpg").notes[0]
    edit(
        workspace,
        "a.jpg",
        lambda boxes: [replace(boxes[0], name="<cat>", box=(1.25, 2, 33, 40), difficult=True), NEW],
    )
    root = etree.parse("set/a.xml").getroot()
    assert (
        root.get("verified"),
        root[0].text,
        root.findtext("owner"),
        root.findtext("size/width"),
    ) == ("yes", " 注释 ", "me", "100")
    cat, flat, dog = root.findall("object")
    assert [
        cat.findtext(k)
        for k in ("name", "difficult", "attr", "part/name", "bndbox/xmin", "bndbox/xmax")
    ] == ["<cat>", "1", "帽", "head", "1.25", "33"]
    assert flat.findtext("name") == "flat" and [corner.text for corner in dog.find("bndbox")] == [
        "10",
        "20",
        "50",
        "60",
    ]


def test_boxes_drawn_on_an_unturned_photo_stay_in_place_when_one_is_added():
    (exif := Image.Exif())[274] = 6
    write(Path("set/a.jpg"), texture(0), exif=exif)
    workspace = folder({"a.xml": voc_xml([("cat", (10, 20, 40, 30))])})
    before = boxes_of(onelook.load_dataset("set"))["a.jpg"]
    edit(workspace, "a.jpg", lambda boxes: [*boxes, NEW])
    assert boxes_of(onelook.load_dataset("set"))["a.jpg"] == [*before, (NEW.name, NEW.box)]


def test_yolo_keeps_its_lines_and_only_appends_ids():
    kept = "# note\n1 0.1 0.1 0.5 0.1 0.3 0.6\nunreadable\n"
    workspace = folder({
        "images/train/a.jpg": None, "images/train/b.jpg": None, "images/val/c.jpg": None,
        "labels/train/a.txt": kept + "0 0.25 0.25 0.1234567890 0.1 0.9\n1 0.7 0.7 0.1 0.1",
        "labels/train/classes.txt": "cat\r\nunused",
        "labels/val/classes.txt": "cat\nunused\n", "labels/val/c.txt": "",
        "data.yaml": "train: images/train  # mine\nnc: 2\nnames: ['cat', unused]\n",
    })  # fmt: skip
    edit(workspace, "images/train/a.jpg", lambda boxes: [boxes[0], replace(boxes[1], name="no")])
    assert Path("set/labels/train/a.txt").read_text() == kept + "2 0.25 0.25 0.1234567890 0.1 0.9\n"
    edit(workspace, "images/train/b.jpg", lambda _: [NEW])
    assert (
        Path("set/labels/train/b.txt").read_text() == "3 0.3000000 0.5000000 0.4000000 0.5000000\n"
    )
    names, settings = ["cat", "unused", "no", NEW.name], Path("set/data.yaml").read_text("utf-8")
    assert Path("set/labels/val/classes.txt").read_text("utf-8").splitlines() == names
    assert "# mine" in settings and [yaml.safe_load(settings)[key] for key in ("nc", "names")] == [
        4,
        names,
    ]
    assert list(onelook.load_dataset("set").classes) == names


@pytest.mark.parametrize(
    ("files", "picture", "label"),
    [
        ({"a.jpg": None}, "a.jpg", "a.xml"),
        ({"a.jpg": None, "a.png": None}, "a.png", "a.png.xml"),
        (
            {"JPEGImages/a.jpg": None, "JPEGImages/b.jpg": None, "Annotations/b.xml": voc_xml([])},
            "JPEGImages/a.jpg",
            "Annotations/a.xml",
        ),
        ({"x/a.jpg": None, "y/a.jpg": None, "y/a.xml": voc_xml([])}, "x/a.jpg", "x/a.xml"),
        (
            {"a.jpg": None, "b.jpg": None, "b.txt": "0 .5 .5 .1 .1", "classes.txt": "cat"},
            "a.jpg",
            "a.txt",
        ),
    ],
)
def test_a_new_label_goes_where_the_others_are_and_is_found_again(files, picture, label):
    edit(folder(files), picture, lambda _: [NEW])
    assert Path("set", label).exists() and Workspace(Path("set")).open(picture).file == label
    assert boxes_of(onelook.load_dataset("set"))[picture] == [(NEW.name, NEW.box)]


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b c", "猫"]), st.integers(0, 49), st.integers(50, 80)),
        unique=True,
    ),
    st.booleans(),
    st.integers(0, 99),
)
def test_any_edit_is_read_back(tmp_path_factory, rows, is_voc, seed):
    root, rng = tmp_path_factory.mktemp("set"), random.Random(seed)
    write(root / "p.png", texture(0))
    write(root / "classes.txt", "a\n")
    write(root / ("p.xml" if is_voc else "p.txt"), voc_xml([]) if is_voc else "")
    workspace = Workspace(root)
    edit(
        workspace,
        "p.png",
        lambda _: [Edited(name, (low, 0, high, high)) for name, low, high in rows],
    )
    boxes = workspace.open("p.png").boxes
    wanted = [
        replace(box, name=rng.choice("ab"), box=(n / 2, 1, 99, 7)) if rng.random() < 0.5 else box
        for n, box in enumerate(boxes)
        if rng.random() < 0.7
    ]
    edit(workspace, "p.png", lambda _: wanted)
    again = workspace.open("p.png").boxes
    assert len(boxes) == len(rows) and [box.name for box in again] == [box.name for box in wanted]
    assert [v for box in again for v in box.box] == pytest.approx(
        [v for box in wanted for v in box.box], abs=1e-3
    )


def test_a_new_class_never_takes_an_id_that_is_in_use():
    workspace = folder({"a.jpg": None, "b.jpg": None, "a.txt": "1 .5 .5 .1 .1", "classes.txt": "x"})
    before = tree_hash(Path("set"))
    with pytest.raises(OnelookError, match="uses class id 1"):
        edit(workspace, "b.jpg", lambda _: [NEW])
    assert tree_hash(Path("set")) == before


@pytest.mark.parametrize(
    "label", [{"a.txt": "0 .5 .5 .1 .1\n" * 2}, {"a.xml": voc_xml([("x", (1, 1, 9, 9))] * 2)}]
)
def test_a_repeated_box_does_not_come_back(label):
    edit(workspace := folder({"a.jpg": None} | label), "a.jpg", lambda _: [], background=True)
    assert workspace.open("a.jpg").boxes == []


def test_only_a_marked_picture_is_background():
    workspace = folder({"a.jpg": None, "b.jpg": None})
    version = edit(workspace, "a.jpg", lambda _: [NEW])
    assert (
        workspace.save("a.jpg", None, version, [], False) == "" and not Path("set/a.xml").exists()
    )
    edit(workspace, "a.jpg", lambda _: [], background=True)
    edit(workspace, "b.jpg", lambda _: [NEW])
    assert boxes_of(onelook.load_dataset("set"))["a.jpg"] == []


@pytest.mark.parametrize("theirs", ["a.xml", "a.txt"])
def test_another_program_s_label_is_never_overwritten(theirs):
    workspace = folder({"a.jpg": None})
    sheet = workspace.open("a.jpg")
    write(Path("set", theirs), "theirs")
    with pytest.raises(Conflict):
        workspace.save("a.jpg", sheet.text, sheet.version, [NEW], False)
    with pytest.raises(OnelookError, match=theirs):
        workspace.open("a.jpg")
    assert Path("set", theirs).read_text() == "theirs"


def test_other_formats_are_offered_a_conversion(cli):
    folder({"a.jpg": None, "all.json": coco_json({"a.jpg": [(1, (1, 1, 9, 9))]}, {1: "cat"})})
    assert "onelook data convert" in cli("label", "set", fails=True).err
    assert "no such folder" in cli("label", "nowhere", fails=True).err


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_only_own_pages_reach_only_the_folder_s_files():
    write(Path("secret.jpg"), texture(1))
    write(Path("secret.xml"), voc_xml([("secret", (1, 1, 9, 9))]))
    folder({"a.jpg": None, "b.jpg": None, "notes.md": "private"})
    Path("set/link.jpg").symlink_to("../secret.jpg")
    Path("set/b.xml").symlink_to("../secret.xml")
    before, body = tree_hash(Path()), {"text": None, "version": "", "boxes": [], "background": True}
    with (
        serving("label", "set", "--no-browser") as (url, _),
        httpx2.Client(base_url=url, trust_env=False) as client,
    ):
        assert (
            url.startswith("http://127.0.0.1:")
            and client.get("/picture?name=a.jpg&side=99").status_code == 200
        )
        for name in ("../secret.jpg", str(Path("secret.jpg").absolute()), "link.jpg", "notes.md"):
            assert client.get("/picture", params={"name": name, "side": 99}).status_code == 400
            assert client.put("/labels", params={"name": name}, json=body).status_code == 400
        assert "outside the folder" in client.get("/labels?name=b.jpg").text
        for header in (
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Host": "other.example"},
        ):
            assert client.put("/labels?name=a.jpg", json=body, headers=header).status_code == 403
            assert client.get("/pictures", headers=header).status_code == 403
    assert tree_hash(Path()) == before


def test_killing_the_server_while_it_saves_damages_no_label():
    folder({"a.jpg": None})
    rng, saves = random.Random(0), []

    def keep_saving(url):
        with suppress(httpx2.HTTPError), httpx2.Client(base_url=url, trust_env=False) as client:
            version = client.get("/labels?name=a.jpg").json()["version"]
            while True:
                boxes = [{"name": f"{len(saves)} {n}", "box": [1, 2, 3, 4]} for n in range(400)]
                body = {"text": None, "version": version, "boxes": boxes, "background": False}
                version = client.put("/labels?name=a.jpg", json=body).json()["version"]
                saves.append(version)

    for _ in range(8):
        with serving("label", "set", "--no-browser") as (url, process):
            (saver := threading.Thread(target=keep_saving, args=(url,))).start()
            done, watched = len(saves), time.monotonic() + 5
            # At the worst moment if it can be caught: while the new file is being written.
            while len(saves) == done or not (
                list(Path("set").glob(".*")) or time.monotonic() > watched
            ):
                time.sleep(rng.random() / 5000)
            process.kill()
            saver.join()
        names = [name for name, _ in boxes_of(onelook.load_dataset("set"))["a.jpg"]]
        assert len(names) == 400 and {name.split()[0] for name in names} <= {
            str(len(saves) - 1),
            str(len(saves)),
        }
        for leftover in Path("set").glob(".*"):
            leftover.unlink()
