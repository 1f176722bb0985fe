"""Each option of a run has the effect that its help states."""

import csv
import re
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils._python_dispatch import TorchDispatchMode

import onelook
from onelook import OnelookError
from onelook.core.catalogue import CATALOGUE
from onelook.core.config import Config
from onelook.core.spec import Sizing
from onelook.media.pictures import Picture
from onelook.models.weights import load_network
from onelook.training import store
from onelook.training.augment import compose
from onelook.training.freezing import Freezer
from onelook.training.hardware import set_up
from onelook.training.job import Job
from onelook.training.learner import Learner
from onelook.training.loader import Batch, Loader
from onelook.training.schedule import rate_at
from onelook.training.team import Team

from .making import (
    QUICK,
    SMALL_CFG,
    TINY_FLAGS,
    assembled,
    of_kind,
    one_class,
    random_weights,
    targets,
    write,
)


def recipe(**options):
    config = Config.of(options)
    return assembled("onelook-n", backbone="test_resnet").family.recipe.but(
        config.recipe, config.augment
    )


@pytest.fixture
def cfg():
    random_weights(path := write(Path("a.cfg"), SMALL_CFG), Path("a.weights"))
    return str(path)


def batch(seed=0, size=2):
    pixels = np.random.default_rng(seed).integers(0, 256, (size, 64, 64, 3), np.uint8)
    return Batch(
        pixels, [[one_class([[8, 10, 30, 34], [30, 30, 50, 55]])]] * size, np.zeros(0, int), 0
    )


def learner(model, **options):
    config = Config.of({"precision": "float32", "device": "cpu"} | options)
    hardware = set_up(config.machine)
    hardware.place(model.network)
    made = Learner(model, model.family.recipe.but(config.recipe, config.augment), hardware, Team())
    made.begin(frozen=True)
    return made


def test_every_option_is_named_in_a_test():
    text = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    names = [f.name for group in fields(Config)[1:] for f in fields(group.type)]
    assert [
        n for n in names if not re.search(rf'\b{n}=|"{n}":|--{n.replace("_", "-")}\b', text)
    ] == []


def test_flags_win_over_a_file_and_a_run_s_own_file_repeats_it(blocks, cli):
    file = write(
        Path("超参.yaml"),
        "# 注释\r\nrate: 1e-3\r\nseed: 5\r\ntime: 3m\r\n"
        "warm-up: .2\r\ngains: {box: 2}\r\nsize: [96, 64]\r\n",
        "gbk",
    )
    cli("train", blocks, "--config", file, "--seed", 0, "--epochs", 1, "--out", "a", *TINY_FLAGS)
    (plan,) = of_kind(first := onelook.Run(Path("a")), "plan")
    assert (plan["seed"], plan["epochs"], plan["size"]) == (0, 1, [64, 64])
    assert [plan["recipe"][key] for key in ("rate", "warm_up", "gains")] == [1e-3, 0.2, "box=2"]
    assert (
        onelook.train(blocks, config=first.config).weights.read_bytes()
        == first.weights.read_bytes()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("momentun: 0.9", "c.yaml: Unknown option 'momentun'. Did you mean 'momentum'"),
        ("optimiser: lion", "--optimiser cannot be 'lion'"),
        ("mosaic: 2", "--mosaic is 2.0. Give 0 to 1"),
        ("rate: nan", "--rate is nan"),
        ("- a", "not lines of `option: value`"),
        ("version: 2", "format version 2"),
        ("anchors: &a [*a]", "c.yaml"),
        ("steps: '0.5'", "--steps needs --schedule step"),
        ("freeze: backbone", "would hold random weights still"),
        ("gains: boxes=2", "Did you mean 'box'"),
        ("model: single-box\nmulti_scale: 0.5-1", "takes one input size only"),
    ],
)
def test_a_faulty_option_is_explained_and_leaves_no_folder(cli, blocks, text, message):
    said = cli(
        "train", blocks, "--config", write(Path("c.yaml"), text), *TINY_FLAGS, fails=True
    ).err
    assert message in said and not Path("runs").exists()


def test_help_starts_with_the_main_options_and_a_misspelt_flag_gets_a_suggestion(cli, blocks):
    shown = cli("train", "--help").out
    assert shown.index("--time") < shown.index("--size") < shown.index("--momentum")
    assert "--momentum" in cli("train", blocks, "--momentun", 1, fails=True).err


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({"schedule": "constant", "warm_up": 0.5}, [0.02, 0.52, 1, 1, 1]),
        ({"schedule": "linear", "hold": 0.5, "final_rate": 0.2}, [1, 1, 1, 0.6, 0.2]),
        ({"schedule": "cosine", "final_rate": 0}, [1, 0.8536, 0.5, 0.1464, 0]),
        ({"schedule": "step", "steps": [0.4, 0.7], "cut": 0.2}, [1, 1, 0.2, 0.04, 0.04]),
        (
            {
                "schedule": "cosine",
                "final_rate": 0,
                "freeze": "body",
                "freeze_until": 0.5,
                "thaw_rate": 0.1,
            },
            [1, 0.5, 0.1, 0.05, 0],
        ),
    ],
)
def test_the_rate_follows_its_schedule(options, rates):
    chosen = recipe(**{"rate": 1, "warm_up": 0} | options)
    assert [rate_at(n / 4, chosen) for n in range(5)] == pytest.approx(rates, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("sgd", lambda groups: torch.optim.SGD(groups, momentum=0.8)),
        ("nesterov", lambda groups: torch.optim.SGD(groups, momentum=0.8, nesterov=True)),
        ("adam", lambda groups: torch.optim.Adam(groups, betas=(0.8, 0.999))),
        ("adamw", lambda groups: torch.optim.AdamW(groups, betas=(0.8, 0.999))),
    ],
)
def test_optimiser_momentum_decay_gains_and_accumulation_match_a_plain_loop(cfg, name, plain):
    model, reference = assembled(cfg), assembled(cfg).network
    ours = learner(
        model, optimiser=name, momentum=0.8, decay=0.5, gains="box=2,class=0", accumulate=2
    )
    theirs = plain(
        [
            {"params": [p], "lr": 1e-3, "weight_decay": 0.5 * (p.ndim > 1)}
            for p in reference.parameters()
        ]
    )
    for step in range(3):
        ours.step(batches := [batch(step), batch(step + 9)], 1e-3)
        for pixels, wanted in (b.to(torch.device("cpu")) for b in batches):
            terms = reference.loss(reference(pixels), wanted)
            ((2 * terms["box"] + terms["object"]) / 2).backward()
        theirs.step()
        theirs.zero_grad()
    for a, b in zip(model.network.parameters(), reference.parameters(), strict=True):
        assert torch.allclose(a, b, atol=1e-4)


def test_learnt_weights_move_at_the_pretrained_rate(cfg):
    moves = []
    for factor in (1, 0.25):
        model = assembled(cfg, weights=None)
        before = (weight := model.network.layers[1].conv.weight).detach().clone()
        learner(model, optimiser="sgd", pretrained_rate=factor).step([batch()], 0.01)
        moves.append((weight.detach() - before).norm())
    assert moves[1] / moves[0] == pytest.approx(0.25, rel=0.01)


@pytest.mark.parametrize(("what", "moving"), [("backbone", {4, 9, 10}), ("body", {4, 10})])
def test_frozen_layers_and_their_statistics_stand_still_until_thawed(cfg, what, moving):
    model = assembled(cfg, weights=None)
    own, state = learner(model, freeze=what), model.network.state_dict()
    before = {name: value.clone() for name, value in state.items()}

    def moved():
        own.step([batch()], 0.01)
        return {
            int(k.split(".")[1]) for k, value in state.items() if not torch.equal(value, before[k])
        }

    assert moved() - {3} == moving  # layer 3 is the one that the backbone leaves to the head
    own.begin(frozen=False)
    assert moved() == {0, 1, 3, 4, 9, 10}


def test_a_run_thaws_at_its_time_and_none_frees_the_stem(cfg, blocks):
    run = onelook.train(
        blocks, cfg, epochs=4, freeze="body", freeze_until=0.5, keep="all", precision="float32"
    )
    first, second, third = (
        load_network(run.folder / f"checkpoints/epoch-{n}.safetensors")[0].layers[0].conv.weight
        for n in (1, 2, 3)
    )
    assert torch.equal(first, second) and not torch.equal(second, third)
    model = assembled(
        "yolo-fastest-1.1",
        weights=str(
            random_weights(
                write(Path("f.cfg"), assembled("yolo-fastest-1.1").network.cfg.text()),
                Path("f.weights"),
            )
        ),
    )
    assert not all(p.requires_grad for p in model.network.parameters())
    Freezer(model, "none")
    assert all(p.requires_grad for p in model.network.parameters())


@pytest.mark.parametrize(
    "name",
    [
        "onelook-n",
        "yolov1",
        "yolov2-tiny",
        "yolo9000",
        "yolov4-tiny",
        "ssd300-mobilenetv2",
        "single-box",
    ],
)
def test_label_smoothing_changes_only_the_class_loss(name):
    losses = []
    for smoothing in (0, 0.3):
        model = assembled(name, size=64, width=0.1, backbone="test_resnet")
        for predictor in model.network.predictors():
            predictor.bias.data += torch.randn_like(predictor.bias)
        (own := learner(model, label_smoothing=smoothing)).step([batch()], 0)
        losses.append(own.losses())
    assert [term for term in losses[0] if losses[0][term] != losses[1][term]] == ["class"]


def test_the_yolo_loss_options(cfg):
    def terms(**options):
        network = assembled(cfg, **options).network
        raw = network(torch.tensor(batch().pixels))
        wanted = targets([[8, 10, 27, 31]] * 2, [0, 1], [0, 1])
        return {name: value.item() for name, value in network.loss(raw, wanted).items()}

    usual = terms()
    assert (
        len({terms(box_loss=kind)["box"] for kind in ("mse", "iou", "giou", "diou", "ciou")}) == 5
    )
    assert terms(ignore_iou=0.01)["object"] < usual["object"] < terms(ignore_iou=1)["object"]
    assert terms(anchor_iou=0.2)["class"] == pytest.approx(6 * usual["class"], rel=0.1)
    assert terms(objectness="iou")["object"] < usual["object"] - 0.5
    assert terms(reduction="mean")["class"] == pytest.approx(usual["class"] / 2)


class HostReads(TorchDispatchMode):
    """Notes the operations for which a GPU's host would have to wait."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation.__name__.split(".")[0]
        masks = (
            name.startswith("index")
            and isinstance(arguments[1], list)
            and any(i is not None and i.dtype == torch.bool for i in arguments[1])
        )
        if masks or name in (
            "_local_scalar_dense",
            "nonzero",
            "masked_select",
            "equal",
            "_unique2",
            "bincount",
        ):
            self.seen.append(name)
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_step_never_reads_a_value_back(name):
    own = learner(assembled(name, size=64, width=0.1, backbone="test_resnet"))
    with HostReads() as reads:
        own.step([batch()], 0.01)
        assert reads.seen == []
        own.losses()
    assert reads.seen


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_takes_nearly_the_same_step(cfg, precision):
    moves = []
    for chosen in ("float32", precision):
        model = assembled(cfg)
        before = (weight := model.network.layers[3].conv.weight).detach().clone()
        learner(model, optimiser="sgd", precision=chosen).step([batch()], 0.01)
        moves.append(weight.detach() - before)
    assert 0 < (moves[0] - moves[1]).norm() / moves[0].norm() < 0.2


@pytest.fixture
def loader(blocks):
    samples = onelook.load_dataset(blocks).split("train")
    held = store.PictureStore(samples, Sizing((128, 128)))
    return lambda team=None, **options: Loader(
        samples, held, (128, 128), recipe(**options), 0, False, team=team or Team()
    )


def test_batch_sizes_shapes_and_mosaics(loader):
    def shapes(progress=1, **options):
        made = loader(**options)
        return [made.batch(n, progress).pixels.shape[:3] for n in range(0, 70, 3)]

    assert set(shapes(batch=3)) == {(3, 128, 128)}
    assert set(shapes(0, start_small=0.5)) == {(8, 64, 64)} and set(shapes(0, start_small=1)) == {
        (8, 128, 128)
    }
    sides = [side for _, side, _ in shapes(multi_scale="0.5-1.5")]
    assert (
        len(set(sides)) > 2 and len(set(sides[:4])) == 1 and set(sides) <= set(range(64, 193, 32))
    )
    assert {(8, 96, 128), (8, 128, 96)} <= set(shapes(rectangular=True))
    tiles = [
        {len(t) for t in loader(mosaic=m, mosaic_until=0.5).batch(0, at).truth}
        for m, at in ((1, 0), (1, 0.6), (1e-9, 0))
    ]
    assert tiles == [{4}, {1}, {1}]


def test_pictures_keep_their_scale_at_the_end(loader):
    made = loader(scale_until=0.5, mosaic=0, start_small=1, flip=0)
    still = loader(scale=0, mosaic=0, start_small=1, flip=0)
    same = [
        np.array_equal(made.batch(0, at).pixels, still.batch(0, at).pixels) for at in (0.4, 0.6)
    ]
    assert same == [False, True]


def test_processes_share_an_epoch_out(loader):
    class Done:
        progress = staticmethod(lambda _: 1)

    still = {"scale": 0, "colour": 0, "flip": 0, "balance": 0, "batch": 7}
    seen = []
    for rank in range(2):
        made = loader(Team(rank, 2), **still)
        batches = made.batches(Done)
        seen += [
            picture.sum()
            for _ in range(int(made.steps_per_epoch))
            for picture in next(batches).pixels
        ]
    assert len(seen) == len(set(seen)) == 56


@pytest.mark.parametrize(
    ("option", "changed"),
    [
        ({}, set()),
        ({"flip": 1}, {"x"}),
        ({"flip_vertical": 1}, {"y"}),
        ({"shift": 0.1}, {"x", "y"}),
        ({"shear": 20}, {"x", "width"}),
        ({"rotate": 30}, {"x", "y", "width", "height"}),
        ({"scale": 0.3}, {"x", "y", "width", "height"}),
        ({"colour": 1}, {"colour"}),
    ],
)
def test_each_augmentation_changes_what_it_should_and_the_box_follows(option, changed):
    pixels, found = np.zeros((100, 100, 3), np.uint8), set()
    pixels[20:50, 25:55] = 200
    settings = recipe(**{"mosaic": 0, "scale": 0, "colour": 0, "flip": 0} | option).augmentation
    for seed in range(8):
        canvas, source = (
            np.empty_like(pixels),
            (Picture(pixels, (100, 100)), one_class([[25, 20, 55, 50]])),
        )
        ((x1, y1, x2, y2),) = compose(
            canvas, iter([source]), settings, 0, 1, 0, np.random.default_rng(seed)
        )[0].boxes
        ys, xs = np.nonzero(canvas[..., 0] > 60)
        assert (x1, y1, x2, y2) == pytest.approx(
            (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), abs=1.5
        )
        moves = {
            "x": x1 + x2 - 80,
            "y": y1 + y2 - 70,
            "width": x2 - x1 - 30,
            "height": y2 - y1 - 30,
            "colour": int(canvas.max()) - 200,
        }
        found |= {name for name, move in moves.items() if abs(move) > 1}
    assert found == changed


def test_single_class_threads_and_the_cache(blocks, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    reads, read = [], store.read_fitted
    monkeypatch.setattr(store, "read_fitted", lambda *given: reads.append(1) or read(*given))
    run = onelook.train(blocks, single_class=True, threads=1, **QUICK)
    assert len(reads) == 68 and torch.get_num_threads() == 1
    assert onelook.evaluate(blocks, run).scores.per_class["object"]["boxes"] == 24
    again = onelook.train(blocks, single_class=True, threads=1, cache="100KB", **QUICK)
    assert len(reads) > 200 and again.weights.read_bytes() == run.weights.read_bytes()


def scripted(monkeypatch, *scores):
    left = iter(scores)
    monkeypatch.setattr(Job, "_validate", lambda *_: {"ap": next(left), "ap50": 0.0})


def test_a_plateau_cuts_the_rate_and_patience_stops_the_run(blocks, monkeypatch):
    scripted(monkeypatch, 0, 0, 0, 0.5, 0.4, 0.4, 0.4, 0.4, 0.4)
    run = onelook.train(
        blocks, schedule="plateau", plateau=2, patience=5, rate=0.004, **QUICK | {"epochs": 20}
    )
    with (run.folder / "results.csv").open() as file:
        assert [float(row["rate"]) for row in csv.DictReader(file)][1:] == [0.004] * 5 + [
            0.002
        ] * 2 + [0.001]
    assert of_kind(run, "stale") and run.model.exists() and not run.checkpoint.exists()


def test_validation_frequency_and_the_weights_that_are_kept(blocks, monkeypatch):
    def names(run):
        return sorted(path.stem for path in run.folder.glob("checkpoints/*"))

    run = onelook.train(blocks, validate_every=2, keep="all", **QUICK | {"epochs": 5})
    assert names(run) == ["epoch-2", "epoch-4", "epoch-5"]
    run = onelook.train(blocks, validate_every=0, **QUICK | {"epochs": 3})
    assert len(of_kind(run, "validation")) == 1 and names(run) == []
    scripted(monkeypatch, 0.9, 0.1)
    run = onelook.train(blocks, keep="last", **QUICK | {"epochs": 2})
    assert (run.folder / "checkpoints/last.safetensors").read_bytes() != run.weights.read_bytes()


def test_averaged_weights_trail_the_last(blocks):
    start = assembled("onelook-n", backbone="test_resnet").network.predict[0].weight
    ends = [
        load_network(onelook.train(blocks, average=span, **QUICK).weights)[0] for span in (0, 1)
    ]
    last, averaged = ((end.predict[0].weight - start).norm() for end in ends)
    assert averaged < 0.85 * last


def test_the_table_and_tensorboard_hold_the_losses_and_scores(blocks):
    run = onelook.train(blocks, tensorboard=True, **QUICK | {"epochs": 2})
    with (run.folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    scores = [event["ap"] for event in of_kind(run, "validation")]
    assert [row["epoch"] for row in rows] == ["1", "2"] and {
        "box_loss",
        "ar_small",
        "ar100",
        "ap75",
    } <= rows[0].keys()
    assert [float(row["ap"]) for row in rows] == pytest.approx(scores, rel=1e-4)
    board = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [point.value for point in board.Scalars("validation/ap")] == pytest.approx(scores)
    assert board.Scalars("loss/box")[-1].step == 14


def test_an_absent_device_is_refused(blocks):
    if torch.mps.is_available():
        pytest.skip("this computer has MPS")
    with pytest.raises(OnelookError, match="no device 'mps'"):
        onelook.train(blocks, device="mps")
