import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import onelook
from onelook import Detections, OnelookError
from onelook.core.spec import Sizing
from onelook.data.dataset import Sample
from onelook.media.pictures import Picture
from onelook.models import export as exporting
from onelook.models.anchor_free import AnchorFree
from onelook.models.recipe import Augmentation, Recipe
from onelook.models.weights import load_network
from onelook.training import plan, schedule, selection
from onelook.training.augment import compose
from onelook.training.job import Job
from onelook.training.loader import Loader
from onelook.training.store import PictureStore

from .making import QUICK, TINY, TINY_FLAGS, of_kind, one_class, texture, tree_hash, voc_xml, write


@pytest.fixture
def copy_of_blocks(blocks, tmp_path):
    return shutil.copytree(blocks, tmp_path / "copy")


def test_the_run_learns_and_its_model_file_matches(run, blocks):
    (end,) = of_kind(run, "finish")
    assert end["ap50"] > 0.95 and end["box_difference"] < 0.5
    assert end["ap"] == pytest.approx(end["network_ap"], abs=0.03)
    assert end["network_ap"] == [e["ap"] for e in of_kind(run, "validation") if e["best"]][-1]
    detector = onelook.Detector.load(run.model)
    assert detector.threshold == end["threshold"] != 0.25
    assert onelook.evaluate(blocks, detector, split="val").scores.ap == pytest.approx(end["ap"])
    assert sorted(p.name for p in run.folder.iterdir()) == [
        "config.yaml",
        "events.jsonl",
        "model.onnx",
        "report.html",
        "results.csv",
        "split.json",
        "weights.safetensors",
    ]


def test_a_seed_repeats_and_test_pictures_have_no_influence(blocks, copy_of_blocks):
    for i in range(68, 80):
        write(copy_of_blocks / f"images/图 {i}.jpg", texture(i, (900, 200)))
        write(copy_of_blocks / f"xml/图 {i}.xml", voc_xml([("红 block", (1, 1, 4, 4))], (900, 200)))
    before = tree_hash(blocks)
    automatic_size = QUICK | {"size": None}
    first, second = (onelook.train(data, **automatic_size) for data in (blocks, copy_of_blocks))
    assert first.model.read_bytes() == second.model.read_bytes()
    assert (
        onelook.train(blocks, seed=1, **automatic_size).weights.read_bytes()
        != first.weights.read_bytes()
    )
    assert tree_hash(blocks) == before


def test_without_a_val_split_one_is_held_out_of_train(copy_of_blocks):
    (copy_of_blocks / "ImageSets/Main/val.txt").unlink()
    run = onelook.train(copy_of_blocks, **QUICK)
    train, val = (set(run.split()[part]) for part in ("train", "val"))
    assert train | val == {f"images/图 {i}.jpg" for i in range(56)}
    assert not train & val and len(val) == 11


def test_val_split_chooses_the_judge(blocks):
    run = onelook.train(blocks, val_split="test", **QUICK)
    assert set(run.split()["val"]) == {f"images/图 {i}.jpg" for i in range(68, 80)}
    assert len(run.split()["train"]) == 56


def test_a_short_run_validates_on_some_of_a_large_split(blocks):
    dataset = onelook.load_dataset(blocks)
    many = [replace(dataset.split("val")[0], name=str(i)) for i in range(1000)]
    large = replace(dataset, samples=(*dataset.split("train"), *many))
    sizes = [
        len(set(selection.affordable(selection.candidates(large, None), *cost).val))
        for cost in [(60, 0.003), (600, 0.003), (None, 0), (600, 0.3)]
    ]
    assert sizes == [200, 600, 1000, 80]


def test_a_damaged_picture_is_skipped_and_a_leak_is_reported(copy_of_blocks, cli):
    cut = copy_of_blocks / "images/图 3.jpg"
    cut.write_bytes(cut.read_bytes()[:1200])
    shutil.copy(copy_of_blocks / "images/图 1.jpg", copy_of_blocks / "images/图 57.jpg")
    said = cli("train", copy_of_blocks, "--epochs", 1, *TINY_FLAGS).err
    assert "图 3.jpg: damaged or cut short" in said and "on 55 pictures" in said
    assert "images/图 57.jpg and images/图 1.jpg" in said
    assert "Device cpu" in said or "Device cuda" in said


@pytest.mark.parametrize(("last", "winner"), [(0.3, 1), (0.67, 1), (0.69, 2)])
def test_the_best_weights_are_kept_unless_the_last_lose_by_chance(
    blocks, monkeypatch, last, winner
):
    scores, seen = iter([0.1, 0.7, last]), []

    def judge(self, network):
        seen.append({name: value.clone() for name, value in network.state_dict().items()})
        return {"ap": next(scores), "ap50": 0.0}

    monkeypatch.setattr(Job, "_validate", judge)
    kept = load_network(onelook.train(blocks, **QUICK | {"epochs": 3}).weights)[0].state_dict()
    same = [all(torch.equal(kept[k], state[k].cpu()) for k in kept) for state in seen]
    assert same == [turn == winner for turn in range(3)]


@pytest.mark.parametrize("precision", ["bf16", "float32"])
def test_kernels_are_kept_at_the_precision_that_trained_them(blocks, precision):
    run = onelook.train(blocks, precision=precision, **QUICK)
    kernel = load_network(run.weights)[0].predictors()[0].weight
    assert torch.equal(kernel, kernel.bfloat16().float()) == (precision == "bf16")


def spoil_loss(monkeypatch, when):
    original, calls = AnchorFree.loss, []

    def loss(self, raw, targets):
        calls.append(None)
        return {k: v * when(len(calls)) for k, v in original(self, raw, targets).items()}

    monkeypatch.setattr(AnchorFree, "loss", loss)


def test_one_bad_loss_is_skipped(blocks, monkeypatch):
    spoil_loss(monkeypatch, lambda call: float("nan") if call == 3 else 1)
    weights = safetensors.torch.load_file(onelook.train(blocks, **QUICK).weights)
    assert all(values.isfinite().all() for values in weights.values())


def test_many_bad_losses_go_to_float32_and_then_stop(blocks, monkeypatch, caplog):
    spoil_loss(monkeypatch, lambda _: float("inf"))
    with pytest.raises(OnelookError, match="diverged"):
        onelook.train(blocks, **QUICK | {"epochs": 3, "precision": "bf16"})
    assert "going on in float32" in caplog.text


def test_an_export_that_disagrees_is_not_saved(blocks, monkeypatch, tmp_path):
    def wrong_export(network, spec, export=exporting.export):
        model = export(network, spec)
        network.predictors()[0].bias.data += 1
        return model

    monkeypatch.setattr(exporting, "export", wrong_export)
    with pytest.raises(OnelookError, match="differs from the network"):
        onelook.train(blocks, out=tmp_path / "run", **QUICK)
    assert (tmp_path / "run/weights.safetensors").exists() and not (
        tmp_path / "run/model.onnx"
    ).exists()


def test_a_timed_run_goes_through_the_whole_schedule(blocks):
    run = onelook.train(blocks, time="5s", **TINY)
    assert of_kind(run, "plan")[0]["time"] == 5 and of_kind(run, "step")[-1]["progress"] == 1


def test_progress_follows_the_clock_and_validation_stays_cheap(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(schedule.time, "monotonic", lambda: now[0])
    clock = schedule.ByClock(50)
    now[0] = 125
    assert clock.progress(7) == 0.5
    assert not clock.wants_validation(7, spent=5) and clock.wants_validation(7, spent=0.5)
    now[0] = 900
    assert clock.progress(8) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--time", "3m", "--epochs", "3"], "not both"),
        (["--time", "3"], "with a unit"),
        (["--epochs", "0"], "1 or more"),
        (["--seed=-1"], "from 0"),
        (["-m", "onelook-m"], "Did you mean"),
        (["--val-split", "dev"], "train, val, test"),
        (["--val-split", "train"], "cannot judge"),
        (["--backbone", "resnot"], "no model named"),
        (["--backbone-weights", "w.pth"], "not a .safetensors file"),
        (["--device", "cuda:99"], "no device"),
    ],
)
def test_mistakes_are_explained_and_leave_no_folder(cli, blocks, tmp_path, flags, message):
    assert message in cli("train", blocks, "--out", tmp_path / "run", *flags, fails=True).err
    assert not (tmp_path / "run").exists()


def test_a_used_folder_is_never_overwritten(cli, blocks, run):
    before = tree_hash(run.folder)
    assert "already exists" in cli("train", blocks, "--out", run.folder, fails=True).err
    assert tree_hash(run.folder) == before


def test_a_misspelt_option_gets_a_suggestion(blocks):
    with pytest.raises(OnelookError, match="Did you mean 'epochs'"):
        onelook.train(blocks, epoch=3)


@given(st.integers(0, 10**6), st.sampled_from([0.6, 1.0]))
def test_augmented_boxes_still_frame_their_objects(seed, zoom):
    pixels = np.zeros((60, 90, 3), np.uint8)
    pixels[10:50, 15:60] = 255
    picture = Picture(pixels, (180, 120)), one_class([[30, 20, 120, 100]])  # held at half size
    canvas = np.empty((96, 128, 3), np.uint8)
    settings, rng = Augmentation(colour=0), np.random.default_rng(seed)
    for tile in compose(canvas, iter([picture] * 4), settings, 0, zoom, 0, rng):
        for x1, y1, x2, y2 in tile.boxes.round().astype(int):
            assert (canvas[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1] > 200).all()
    (whole,) = compose(canvas, iter([picture]), settings, 1, zoom, 0, rng)
    ys, xs = np.nonzero(canvas[..., 0] > 127)
    assert abs(whole.boxes[0] - [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]).max() < 0.6


def test_batches_are_the_same_from_disk_memory_and_threads(blocks):
    samples, sizing = onelook.load_dataset(blocks).split("val"), Sizing((64, 64))
    pixels = []
    for budget, ahead in [(1 << 30, False), (0, True)]:
        loader = Loader(
            samples, PictureStore(samples, sizing, budget), (64, 64), Recipe(), 0, ahead
        )
        batches = loader.batches(schedule.ByEpochs(2, 2))
        pixels.append([next(batches).pixels.tobytes() for _ in range(4)])
    assert pixels[0] == pixels[1] and len(set(pixels[0])) == 4


def test_pictures_of_a_rare_class_are_drawn_more_often(blocks):
    samples = onelook.load_dataset(blocks).split("train")
    samples = [
        replace(s, truth=replace(s.truth, labels=[i < 4] * 2)) for i, s in enumerate(samples)
    ]
    store = PictureStore(samples, Sizing((64, 64)))
    shares = []
    for balance in (0, 0.5):
        recipe = Recipe(augmentation=Augmentation(mosaic=0, scale=0, balance=balance))
        loader = Loader(samples, store, (64, 64), recipe, 0, False)
        labels = Counter(t.labels[0] for step in range(21) for (t,) in loader.batch(step, 1).truth)
        shares.append(labels[1] / labels.total())
    assert shares[0] == 4 / 56 and shares[1] > 2.5 * shares[0]


@pytest.mark.parametrize(
    ("picture", "box", "on_cpu", "expected"),
    [
        (1000, 500, True, 224),
        (1000, 62, True, 320),
        (1000, 10, True, 416),
        (1000, 10, False, 640),
        (160, 10, True, 160),
    ],
)
def test_the_input_size_follows_the_objects(picture, box, on_cpu, expected):
    sample = Sample("", "", (picture, picture), Detections(np.array([0, 0, box, box]), [0], ("a",)))
    assert plan.choose_sizing([sample], Sizing((640, 640)), on_cpu).size == (expected, expected)
