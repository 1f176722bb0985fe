"""Reading cfgs, weights, trees and their partners."""

import functools
import hashlib
import http.server
import struct
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onelook
from onelook import Detector, OnelookError
from onelook.darknet import published
from onelook.darknet.cfg import parse_cfg, read_cfg
from onelook.darknet.layout import backbone_length, lay_out
from onelook.darknet.model import find_model
from onelook.darknet.networks import describe
from onelook.darknet.tree import read_tree
from onelook.darknet.weights import read_weights, weights_bytes

from .making import SMALL_CFG, file_size, random_weights, texture, tree_hash, write


@pytest.fixture
def model(tmp_path):
    cfg = write(tmp_path / "模型 dir/猫狗.cfg", SMALL_CFG)
    random_weights(cfg, cfg.with_suffix(".weights"))
    write(cfg.with_suffix(".names"), "猫\nbig dog\n")
    return cfg


def everything(model, **options):
    return Detector.load(model, precision="float32", **options)(texture(1), conf=0.05).to_json()


@pytest.mark.parametrize(
    ("name", "classes", "size"),
    [
        ("yolov2", 20, 202_704_264),
        ("yolov2", 80, 203_934_264),
        ("yolov2-tiny", 20, 63_471_560),
        ("yolov2-tiny", 80, 44_948_600),
        ("yolo9000", 9418, 195_230_024),
        ("yolov3", 80, 248_007_048),
        ("yolov3-tiny", 80, 35_434_956),
        ("yolov3-spp", 80, 252_209_544),
        ("yolov4-tiny", 80, 24_251_276),
        ("yolo-fastest-1.1", 80, 1_384_268),
        ("yolo-fastest-1.1-xl", 80, 3_693_964),
    ],
)
def test_built_in_networks_have_the_published_file_sizes(name, classes, size):
    assert file_size(lay_out(describe(name, classes))) == size


def test_the_published_partial_files_end_between_layers():
    assert file_size(lay_out(describe("yolov3", 80))[:74]) == 162_482_580
    assert file_size(lay_out(describe("yolov4-tiny", 80))[:29]) == 19_789_716
    names = ("yolov3-spp", "yolov4-tiny", "yolo-fastest-1.1")
    assert [backbone_length(lay_out(describe(name, 1))) for name in names] == [75, 27, 109]


def test_a_cfg_is_read_as_darknet_reads_it():
    cfg = parse_cfg(
        "[net]\r\n wid th = 64 px\nwidth=96\nheight=32 # 高\n; no\n[conv] # first\nfilters=1e1\n"
        "padding=5\npad=1\nsize=3\nnonsense=1\n[route]\nlayers = -1 , 0,\n",
        "x",
    )
    assert cfg.size == (64, 32) and [layer.shape for layer in lay_out(cfg)] == [
        (10, 32, 64),
        (20, 32, 64),
    ]
    assert parse_cfg(cfg.text(), "y") == cfg


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_files_as_windows_saves_them_give_the_same(model, encoding):
    clean = everything(model)
    assert {found["name"] for found in clean} == {"猫", "big dog"}
    write(model, ("# 网络\n" + SMALL_CFG).replace("\n", "\r\n"), encoding)
    write(model.with_suffix(".names"), "猫 \r\nbig dog\r\n\r\n", encoding)
    assert everything(model) == clean == everything(model.with_suffix(".weights"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[upsample]", "[lstm]", r"line 38: \[lstm\] is not a layer"),
        ("[upsample]", "[features]", r"\[features\] is not a layer"),
        ("[upsample]", "[upsample", "line 38.*neither"),
        ("activation=mish", "activation=stair", "line 16: the activation 'stair'"),
        ("activation=mish", "xnor=1", "line 16: xnor=1 changes the results"),
        ("filters=21", "filters=255", "needs 21 values.*Set filters=21"),
        ("filters=8", "filters=many", "line 7: filters=many is not a usable number"),
        ("layers=-1,2", "layers=-1,40", "must name layers before"),
        ("layers=-1,2", "layers=-1,0", "cannot take 16x16x16 and 32x32x8"),
        ("mask=3,4,5", "mask=3,4,6", "mask must name anchors from 0 to 5"),
        ("num=6", "num=7", "7 pairs of anchors"),
        ("width=64", "width=99999", "width is 99999"),
        ("channels=3", "channels=4", "3 for colour or 1 for grey"),
        ("filters=16", "filters=999999", "past the limits"),
        ("[upsample]", "[dropout]\n" * 2000, "more than 2,000 layers"),
    ],
)
def test_a_faulty_cfg_is_refused_by_its_line(model, old, new, message):
    write(model, SMALL_CFG.replace(old, new))
    with pytest.raises(OnelookError, match=message):
        Detector.load(model)


@given(st.data())
def test_any_damage_to_a_cfg_gives_a_layout_or_our_error(data):
    lines = SMALL_CFG.splitlines()
    junk = st.sampled_from(["0", "-1", "-9", "1e99", "nan", "", ",", "3,3", "7", "٣", "2147483647"])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(lines) - 1))
        changed = f"{lines[at].partition('=')[0]}={data.draw(junk)}"
        lines[at] = data.draw(st.sampled_from([changed, changed, "", *lines]))
    try:
        assert all(min(layer.shape) > 0 for layer in lay_out(parse_cfg("\n".join(lines), "x.cfg")))
    except OnelookError as error:
        assert "x.cfg" in str(error)


def test_both_headers_and_writing_give_the_same_tensors(model, tmp_path):
    layers, data = lay_out(read_cfg(model)), model.with_suffix(".weights").read_bytes()
    tensors = read_weights(model.with_suffix(".weights"), layers)
    assert weights_bytes(layers, tensors)[20:] == data[20:]
    old = read_weights(write(tmp_path / "old", struct.pack("<4i", 0, 1, 0, 7) + data[20:]), layers)
    assert all(np.array_equal(old[name], tensors[name]) for name in tensors)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:2000], r"too short.*in layer 1, \[convolutional\] at line 12"),
        (lambda data: data[: 20 + 4 * (8 * 4 + 8 * 27)], "before layer 1.*partial file"),
        (lambda data: data + bytes(8), "too long.*8 bytes are left after its last layer, 11"),
        (lambda data: data[:-4] + struct.pack("<f", np.nan), "layer 10 holds values that are not"),
        (lambda data: b"<!DOCTYPE html><html>", "not a Darknet weights file"),
        (lambda data: b"", "not a Darknet weights file"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_their_layer(model, damage, message):
    write(model.with_suffix(".weights"), damage(model.with_suffix(".weights").read_bytes()))
    with pytest.raises(OnelookError, match=message):
        Detector.load(model)


def test_a_model_is_converted_once_and_again_when_it_changes(model, caplog):
    caplog.set_level("INFO", "onelook")
    before, first = tree_hash(model.parent), everything(model)
    assert everything(model) == first and caplog.text.count("Converting") == 1
    assert tree_hash(model.parent) == before
    Detector.load(model).model.path.write_bytes(b"damaged")
    assert everything(model) == first
    random_weights(model, model.with_suffix(".weights"), seed=1)
    assert everything(model) != first


def test_a_darknet_model_is_exported_as_it_was(model):
    cfg, weights, _ = onelook.export(model, "darknet", "out")
    assert weights.read_bytes()[20:] == model.with_suffix(".weights").read_bytes()[20:]
    assert everything(cfg) == everything(model)


def test_partners_are_found_where_darknet_keeps_them(model, tmp_path, caplog):
    expected, root = everything(model), tmp_path / "darknet"
    cfg = write(root / "cfg/obj.cfg", SMALL_CFG)
    best = write(root / "backup/obj_best.weights", model.with_suffix(".weights").read_bytes())
    random_weights(cfg, root / "backup/obj_last.weights", seed=1)
    assert {found["name"] for found in everything(cfg)} == {"0", "1"} and "--names" in caplog.text
    write(root / "data/coco.names", "a\nb\nc\n")
    write(root / "data/pets.names", "猫\nbig dog\n")
    assert everything(cfg) == everything(best) == expected
    write(root / "data/other.names", "x\ny\n")
    with pytest.raises(OnelookError, match="Say which"):
        Detector.load(cfg)
    assert everything(cfg, weights=best, names=root / "data/pets.names") == expected
    with pytest.raises(OnelookError, match="3 names, but the model has 2"):
        Detector.load(cfg, names=root / "data/coco.names")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "lone.cfg"], "no weights beside it"),
        (["-m", "other.weights"], "does not say what its network is"),
        (["-m", "yolov2"], "no published weights"),
        (["-m", "ssd300-vgg16"], "Train it first"),
        (["-m", "best.pt"], "can run code"),
        (["-m", "lone.cfg", "--weights", "ep.h5"], "can run code"),
        (["-m", "classifier.cfg", "--weights", "other.weights"], "finds no boxes"),
    ],
)
def test_what_cannot_predict_says_what_to_do(cli, arguments, message):
    for name in ("lone.cfg", "other.weights", "best.pt", "ep.h5"):
        write(Path(name), SMALL_CFG)
    write(Path("classifier.cfg"), SMALL_CFG.split("[maxpool]")[0] + "[avgpool]\n[softmax]")
    assert message in cli("predict", write(Path("a.png"), texture(0)), *arguments, fails=True).err


def test_the_input_size_can_change_in_steps_of_the_stride(model):
    assert everything(model, size="96x32") != everything(model)
    with pytest.raises(OnelookError, match=r"multiples of 8.*--size 96x96"):
        Detector.load(model, size=99)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder, served on loopback as the place of published weights."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ONELOOK_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_name_downloads_its_weights_once_and_verifies_them(mirror, tmp_path, monkeypatch):
    name = "yolo-fastest-1.1"
    with pytest.raises(OnelookError, match=r"(?s)could not be downloaded.*--weights none"):
        Detector.load(name)
    served = random_weights(
        write(tmp_path / "x.cfg", describe(name, 80).text()), mirror / f"{name}.weights"
    )
    with pytest.raises(OnelookError, match="SHA-256 differs"):
        Detector.load(name)
    assert not list(tmp_path.glob("**/downloads/*"))

    digest = hashlib.sha256(served.read_bytes()).hexdigest()
    monkeypatch.setitem(
        published.PUBLISHED, name, replace(published.PUBLISHED[name], sha256=digest)
    )
    detector = Detector.load(name)
    assert detector.classes[9] == "traffic light" and detector.model.spec.licence == "public domain"
    assert Detector.load(served).classes == detector.classes  # known by its content, without a cfg
    served.unlink()
    assert find_model(name).weights_file().stat().st_size == 1_384_268


def test_the_real_yolo_fastest_downloads_by_name(mirror, real_data):
    for name in ("yolo-fastest-1.1", "yolo-fastest-1.1-xl"):
        file = real_data / f"darknet/pretrained/{name}.weights"
        write(mirror / file.name, file.read_bytes())
        by_name, by_file = (
            Detector.load(model)(real_data / "darknet/photos/dog.jpg") for model in (name, file)
        )
        assert "dog" in by_name.names and by_name.to_json() == by_file.to_json()


def test_a_tree_is_read_from_numbers_or_from_paths(tmp_path):
    paths = read_tree(write(tmp_path / "t.txt", "动物/dog/fox terrier\ncar\n动物 / cat\n", "gbk"))
    assert paths.names == ("动物", "car", "dog", "cat", "fox terrier")
    assert paths.parents == (-1, -1, 0, 0, 2)
    assert read_tree(write(tmp_path / "t.tree", paths.text())).parents == paths.parents


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.tree", "a -1\nb 1\n", "line 2"),
        ("t.tree", "a -1\nb\n", "line 2"),
        ("t.tree", "a -1\nb 0\n\nc -1\n", "line 4: the children of one parent"),
        ("t.tree", "", "from 1 to"),
        ("t.txt", "/".join("a" * 100), "at most 64 deep"),
    ],
)
def test_a_faulty_tree_is_refused(tmp_path, name, text, message):
    with pytest.raises(OnelookError, match=message):
        read_tree(write(tmp_path / name, text))


def test_models_lists_the_catalogue_and_shows_a_network(cli, model):
    listed = {entry["name"]: entry for entry in cli("models", "--json").json}
    assert listed["yolov3"]["parameters"] == 61_949_149 and listed["yolov3"]["licence"]
    assert "ssd300-vgg16" in cli("models").out
    shown = cli("models", "yolov4-tiny").out
    assert "34 route 33, 23" in shown and "6,056,606 parameters, 6.91 GFLOPs at 416x416" in shown
    assert "Scaled-YOLOv4" in shown and "public domain" in shown
    assert onelook.describe("yolov2", 80, size=608)["flops"] == pytest.approx(62.94e9, rel=1e-3)
    assert cli("models", model, "--json").json[0]["layers"][0]["output"] == "32x32x8"
    assert "Did you mean 'yolov4-tiny'" in cli("models", "yolo4-tiny", fails=True).err
