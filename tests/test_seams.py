"""A label format or a model family is one new module and one entry, in a copy of the source."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onelook

from .making import texture, write

FORMAT = """
from onelook.data.records import Format, Labels, Record, Row, Writer, lines_of


def read(document):
    fields = (line.split("|") for _, line in document.lines)
    return Labels([Record(document.stem, [Row(name, corners) for name, *corners in fields])])


def files(dataset):
    for sample in dataset.samples:
        rows = zip(sample.truth.names, *sample.truth.boxes.T, strict=True)
        yield f"{sample.stem}.bars", lines_of("|".join(map(str, row)) for row in rows)


FORMAT = Format("bars", ".bars", read, Writer(lambda split: "pictures", files, {"fractions"}))
"""
FAMILY = """
import torch
from torch import nn

from onelook.core.spec import Sizing
from onelook.models.base import Family, Network, as_planes
from onelook.models.recipe import Recipe


class Glance(Network):
    def __init__(self, blueprint, weights):
        super().__init__()
        self.body = nn.Conv2d(3, 8, 32, 32)
        self.last = nn.Linear(32, 4 + len(blueprint.classes))

    def forward(self, pixels):
        return self.last(self.body(as_planes(pixels, 3) / 255).flatten(1)).float()[:, None]

    def decode(self, raw):
        return 16 * raw[..., :4] + torch.tensor([16, 16, 48, 48]), raw[..., 4:].sigmoid()

    def loss(self, raw, targets):
        boxes, scores = (values[targets.pictures, 0] for values in self.decode(raw))
        right = scores.gather(1, targets.labels[:, None])
        return {"box": (boxes - targets.boxes).abs().sum() / 64, "class": -right.log().sum()}

    def backbone_layers(self):
        return self.body

    def predictors(self):
        return nn.ModuleList([self.last])


def family(name):
    return Family(Glance, None, Sizing((64, 64), "stretch", fixed=True), Recipe())
"""


def extended(module, text, registry, *entries):
    """Gives a function that runs commands of the changed copy."""
    home = Path(shutil.copytree(Path(onelook.__file__).parent, "source/onelook"))
    write(home / module, text)
    lines = (home / registry).read_text("utf-8")
    for old, new in entries:
        assert lines.count(old) == 1
        lines = lines.replace(old, new)
    write(home / registry, lines)

    def call(*arguments):
        command = [sys.executable, "-m", "onelook", *map(str, arguments)]
        variables = os.environ | {"PYTHONPATH": "source"}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call


def test_a_new_format_is_read_repaired_and_written():
    entry = [("import coco,", "import bars, coco,"), ("lines)", "lines, bars)")]
    call = extended("data/formats/bars.py", FORMAT, "data/formats/__init__.py", *entry)
    write(Path("set/a.jpg"), texture(0))
    write(Path("set/a.bars"), "猫|50|60|10|20", "gbk")
    found = json.loads(call("data", "check", "set", "--json"))
    assert (found["formats"], found["account"]["repaired"]) == (["bars"], 1)
    call("data", "convert", "set", "--to", "bars", "--out", "copy")
    assert Path("copy/a.bars").read_text("utf-8") == "猫|10.0|20.0|50.0|60.0\n"


def test_a_new_family_is_listed_trained_and_exported(blocks, cli):
    entry = ("CATALOGUE = {", 'CATALOGUE = {"glance": Entry("glance", "", "", "MIT", 2, 0),')
    call = extended("models/glance.py", FAMILY, "core/catalogue.py", entry)
    assert json.loads(call("models", "--json"))[0]["name"] == "glance"
    call("train", blocks, "-m", "glance", "--epochs", 1, "--out", "run")
    # The unchanged onelook runs its file.
    cli("export", "-m", "run", "--to", "openvino", "--out", "exported")
    assert len(onelook.Detector.load("run")(texture(0), conf=0)) == 2
    assert Path("exported/glance.xml").exists()
