"""No run is lost: to Ctrl-C, kill -9 or a full disk. And several processes train as one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

import onelook
from onelook import OnelookError, Run
from onelook.training.job import Job
from onelook.training.learner import Learner

from .making import (
    QUICK,
    SMALL_CFG,
    TINY_FLAGS,
    free_port,
    of_kind,
    random_weights,
    texture,
    tree_hash,
    write,
)

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")
SHORT = QUICK | {"epochs": 3, "device": "cpu"}


def at_step(monkeypatch, number, act):
    step, calls = Learner.step, []

    def counted(*given):
        calls.append(None)
        if len(calls) == number:
            act()
        step(*given)

    monkeypatch.setattr(Learner, "step", counted)
    return calls


def interrupt():
    signal.raise_signal(signal.SIGINT)


@on_posix
def test_a_run_killed_ten_times_ends_with_the_weights_of_an_unbroken_one(blocks):
    # With dropout, fitted anchors, a frozen stage, a plateau and accumulation, all to be restored.
    cfg = write(Path("a.cfg"), SMALL_CFG.replace("[maxpool]\nsize=3\nstride=1", "[dropout]"))
    random_weights(cfg, Path("a.weights"))
    options = {
        "model": "a.cfg",
        "epochs": 40,
        "freeze": "body",
        "freeze_until": 0.3,
        "accumulate": 2,
        "device": "cpu",
    }
    options |= {"schedule": "plateau", "plateau": 2, "checkpoint_every": "0.05s", "out": "broken"}
    killer = Path(__file__).with_name("killer.py")
    subprocess.run([sys.executable, killer, blocks, json.dumps(options)], check=True, timeout=300)
    broken, whole = Run(Path("broken")), onelook.train(blocks, **options | {"out": "whole"})
    assert len(of_kind(broken, "resumed")) >= 4
    assert broken.weights.read_bytes() == whole.weights.read_bytes()
    assert broken.model.read_bytes() == whole.model.read_bytes()
    assert [e["ap"] for e in of_kind(broken, "validation")] == [
        e["ap"] for e in of_kind(whole, "validation")
    ]
    assert tree_hash(broken.folder).keys() == tree_hash(whole.folder).keys()


@pytest.mark.parametrize("optimiser", ["muon", "nesterov"])
def test_ctrl_c_leaves_a_usable_model_and_resuming_gives_the_unbroken_one(
    blocks, monkeypatch, optimiser
):
    whole = onelook.train(blocks, optimiser=optimiser, **SHORT)
    calls = at_step(monkeypatch, 10, interrupt)
    run = onelook.train(blocks, optimiser=optimiser, **SHORT)
    assert of_kind(run, "interrupted") and len(onelook.Detector.load(run)(texture(0), conf=0))
    assert onelook.train(blocks, resume=True) == run and len(calls) == 21
    assert run.model.read_bytes() == whole.model.read_bytes() and not run.checkpoint.exists()
    before = tree_hash(run.folder)
    assert (
        onelook.train(blocks, resume=True, out=run.folder) == run
        and tree_hash(run.folder) == before
    )


def test_a_timed_run_resumes_with_the_rest_of_its_budget(blocks, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now.__setitem__(0, now[0] + 1e-6) or now[0])
    step, calls = Learner.step, []

    def slow(*given):
        calls.append(step(*given))
        now[0] += 10
        if len(calls) == 6:
            interrupt()

    monkeypatch.setattr(Learner, "step", slow)
    run = onelook.train(blocks, **QUICK | {"epochs": None, "time": "100s"})
    now[0] += 5000
    onelook.train(blocks, resume=True, out=run.folder)
    assert len(calls) == 10 and run.events()[-1]["seconds"] == pytest.approx(100, abs=1)


@on_posix
def test_after_a_full_disk_the_run_goes_on(blocks, monkeypatch):
    import resource

    whole, limits = onelook.train(blocks, **SHORT), resource.getrlimit(resource.RLIMIT_FSIZE)
    at_step(
        monkeypatch, 10, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    )
    try:
        with pytest.raises(OnelookError, match=r"could not be written.*--resume"):
            onelook.train(blocks, checkpoint_every="0.001s", out="run", **SHORT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    run = onelook.train(blocks, resume=True, out="run")
    assert of_kind(run, "resumed") and run.weights.read_bytes() == whole.weights.read_bytes()


def test_a_run_goes_on_only_as_it_began_but_anywhere(blocks, monkeypatch, tmp_path, cli):
    at_step(monkeypatch, 3, interrupt)
    run = Run(Path(shutil.move(onelook.train(blocks, **SHORT).folder, tmp_path / "搬 走")))
    copy, resume = shutil.copytree(blocks, tmp_path / "copy"), ["--resume", "--out", run.folder]
    assert "began with 3" in cli("train", copy, *resume, "--epochs", 9, fails=True).err
    assert "already exists" in cli("train", copy, "--out", run.folder, fails=True).err
    with filelock.FileLock(run.folder / ".lock"):
        assert "another process" in cli("train", copy, *resume, fails=True).err
    write(copy / "images/图 1.jpg", texture(0, (160, 120)))
    assert "not those that this run began with" in cli("train", copy, *resume, fails=True).err
    intact = run.checkpoint.read_bytes()
    write(run.checkpoint, intact[:9999])
    assert "is damaged" in cli("train", blocks, *resume, fails=True).err
    write(run.checkpoint, intact)
    assert (
        "Going on from 14%"
        in cli("train", blocks, *resume, "--epochs", 3, "--cache", 0, *TINY_FLAGS).err
    )
    assert run.is_finished


# Gloo's threads abort a process that ends before them, now and then. This fails every time.
THEN_NO_THREADS = """
import pathlib, sys
from onelook.cli.main import main
main(sys.argv[1:])
names = [file.read_text() for file in pathlib.Path("/proc/self/task").glob("*/comm")]
assert not any("gloo" in name for name in names), names
"""


def test_two_processes_train_as_one_and_score_as_one(blocks):
    Path("train.py").write_text(THEN_NO_THREADS)
    flags = [
        *TINY_FLAGS[:-1],
        "128",
        "--epochs",
        "30",
        "--batch",
        "4",
        "--device",
        "cpu",
        "--precision",
        "float32",
    ]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        str(free_port()),
    ]
    done = subprocess.run(
        [*launch, "train.py", "train", blocks, *flags],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Model:") == done.stderr.count("Training onelook-n") == 1
    (run,) = map(Run, Path("runs").iterdir())
    assert of_kind(run, "step")[-1]["step"] == 30 * 56 / 8 and run.events()[0]["processes"] == 2
    alone = onelook.evaluate(
        blocks, onelook.Detector.load(run, precision="float32"), split="val"
    ).scores
    assert alone.ap == pytest.approx(run.events()[-1]["network_ap"], abs=1e-4)
    assert onelook.evaluate(blocks, run).scores.ap50 > 0.95


def test_resuming_takes_no_finished_run_and_no_other_dataset_s(blocks, monkeypatch, tmp_path):
    one, other = (shutil.copytree(blocks, tmp_path / name) for name in ("data", "data2"))
    finished = onelook.train(one, **QUICK)
    at_step(monkeypatch, 3, interrupt)
    stopped = onelook.train(other, **QUICK)
    assert onelook.train(one, resume=True, **QUICK) not in (finished, stopped)


def test_after_resuming_the_weights_are_those_of_the_model_file(blocks, monkeypatch, cli):
    scores = iter([0.3, 0.4, 0.2, 0.2])  # the one at the interruption is the best
    monkeypatch.setattr(Job, "_validate", lambda *_: {"ap": next(scores), "ap50": 0.0})
    random_weights(write(Path("a.cfg"), SMALL_CFG), Path("a.weights"))
    at_step(monkeypatch, 10, interrupt)
    run = onelook.train(blocks, "a.cfg", epochs=3, size=64, keep="last")
    onelook.train(blocks, shutil.move("a.cfg", "b.cfg"), resume=True, size="64x64")
    best, again, last = (
        onelook.Detector.load(model)(texture(0), conf=0.01).to_json()
        for model in (run, run.weights, run.folder / "checkpoints/last.safetensors")
    )
    assert best == again != last
