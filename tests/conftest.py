import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image
from playwright.sync_api import sync_playwright

import onelook
from onelook.cli.main import main

from .making import NAMES, TINY, scene, voc_xml, write

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers share the cores, as do their subprocesses
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setenv("ONELOOK_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("ONELOOK_MIRROR", "unset:")  # so that no test can ask a real host
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture(scope="session")
def real_data():
    """The folder that ONELOOK_TEST_DATA names. Tests that use it may download a backbone."""
    if not os.environ.get("ONELOOK_TEST_DATA"):
        pytest.skip("ONELOOK_TEST_DATA is not set")
    folder = Path(os.environ["ONELOOK_TEST_DATA"])
    assert folder.is_absolute() and (folder / "bccd").is_dir()
    return folder


@pytest.fixture(scope="session")
def blocks(tmp_path_factory):
    """80 pictures of red and blue blocks, labelled in VOC: train 56, val 12, test 12."""
    root = tmp_path_factory.mktemp("data") / "积木 blocks"
    rng = np.random.default_rng(0)
    lists = {"train": "", "val": "", "test": ""}
    for i in range(80):
        size = (160, 120) if i % 4 else (120, 160)
        pixels, objects = scene(rng, size)
        write(root / f"images/图 {i}.jpg", Image.fromarray(pixels))
        write(root / f"xml/图 {i}.xml", voc_xml([(NAMES[k], box) for k, box in objects], size))
        lists["train" if i < 56 else "val" if i < 68 else "test"] += f"图 {i}\n"
    for split, text in lists.items():
        write(root / f"ImageSets/Main/{split}.txt", text)
    return root


@pytest.fixture(scope="session")
def run(blocks, tmp_path_factory):
    """A model that has really learnt the blocks."""
    return onelook.train(blocks, epochs=30, out=tmp_path_factory.mktemp("runs") / "训练 1", **TINY)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
    program = os.environ.get("ONELOOK_TEST_BROWSER") or next(
        filter(None, map(shutil.which, names)), None
    )
    if not program:
        pytest.skip("no Chromium on PATH or in ONELOOK_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, caplog):
    """Runs the command line here. An exception that would be a traceback fails the test."""

    def call(*arguments, fails=False):
        capsys.readouterr()
        caplog.clear()
        code = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert bool(code) == fails, err
        return Outcome(code, out, caplog.text + err)

    return call
