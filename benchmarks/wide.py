"""Every command and interface, on a usual input and on one ten times the size.

    python benchmarks/wide.py RUN [--only commands python serve suppression steps]

RUN is any trained run. The pictures are generated. A growth above 10 means that the time rises
faster than the work; well below 10, that starting up is most of it.
"""

import argparse
import http.client
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from measure import ONELOOK, run
from PIL import Image

import onelook
from onelook.core.catalogue import CATALOGUE
from onelook.core.options import MachineOptions, ModelOptions
from onelook.data.synth.shapes import write_shapes
from onelook.inference.nms import nms
from onelook.media.pictures import encode
from onelook.models.assemble import assemble
from onelook.training.hardware import set_up
from onelook.training.learner import Learner
from onelook.training.loader import Batch
from onelook.training.team import Team

PICTURES = (300, 3000)
COMMANDS = [
    "data synth --sprites {home}/sprites --backgrounds {home}/backgrounds --count {n} --out {data}",
    "data check {data} --out {out}",
    "data convert {data} --to coco --out {out}",
    "data convert {data} --to yolo --out {out}",
    "data split {data} --out {out}",
    "data anchors {data} --out {out}",
    "data collect {data} --out {out}",
    "train {data} --epochs 1 --out {home}/run-{n}",
    "eval {data} -m {home}/run-300 --split all --out {out}",
    "predict {data} -m {home}/run-300 --json",
    "predict {data} -m {home}/run-300 --out {out}",
    "predict {data} -m {home}/run-300 --no-draw --crop --save csv,txt,voc --out {out}",
    "export -m {home}/run-300 --to onnx --int8 --max-ap-loss 1 --data {data} --out {out}",
]
SINGLE = [
    "--help",
    "models",
    "models yolov3",
    "export -m {run} --to onnx --out {out}",
    "export -m {run} --to openvino --out {out}",
    "bench -m {run}",
]


def row(name, usual, large, unit="s"):
    print(f"| {name} | {usual:.4g} {unit} | {large:.4g} {unit} | {large / usual:.1f} |", flush=True)


def seconds(work, turns=1):
    times = []
    for _ in range(turns):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(words, home, **fields):
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        fields |= {"home": home, "out": Path(scratch, "out")}
        return run(*ONELOOK, *(word.format(**fields) for word in words.split())).seconds


def title(words):
    return f"`{re.sub(r' (--?[a-z]+ )?{[^ ]*', '', words)}`"


def commands(given, home):
    for words in COMMANDS:
        row(title(words), *(command(words, home, n=n, data=home / str(n)) for n in PICTURES))
    for words in SINGLE:
        print(f"| {title(words)} | {command(words, home, run=given.run):.2f} s | | |", flush=True)


def python(given, home):
    for n in PICTURES:
        if not (home / str(n)).exists():
            command(COMMANDS[0], home, n=n, data=home / str(n))
    detector = onelook.Detector.load(given.run)
    calls = {
        "`load_dataset`": onelook.load_dataset,
        "`detector.stream`": lambda folder: list(detector.stream(folder)),
    }
    for name, call in calls.items():
        row(name, *(seconds(partial(call, home / str(n))) for n in PICTURES))
    arrays = [np.asarray(picture) for picture in pictures()]
    found = detector(arrays[0], conf=0, limit=20)
    calls = {
        "`detector(array)`": detector,
        "`detector(array, tile=True)`": partial(detector, tile=True),
        "`draw`": partial(onelook.draw, found=found),
    }
    for name, call in calls.items():
        row(name, *(1e3 * seconds(partial(call, array), 5) for array in arrays), "ms")


def pictures():
    """Of 0.3 and 3 megapixels."""
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
    return [coarse.resize(size) for size in ((640, 480), (2024, 1518))]


def serve(given, _):
    line = [*ONELOOK, "serve", "-m", given.run, "--port", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        link = http.client.HTTPConnection(
            re.search(r"http://([\d.:]+)", server.stderr.readline())[1]
        )

        def post(body):
            link.request("POST", "/detect", body)
            answer = link.getresponse()
            assert answer.status == 200 and answer.read()

        bodies = [encode(picture, ".jpg") for picture in pictures()]
        row("`POST /detect`", *(1e3 * seconds(partial(post, body), 30) for body in bodies), "ms")
        server.terminate()


def suppression(*_):
    """As when scoring: 3,000 candidates for 300 detections, and ten times both."""
    rng = np.random.default_rng(0)
    for classes, distance in ((1, None), (80, None), (1, 0.6), (80, 0.6)):
        times = []
        for count in (3000, 30_000):
            objects = rng.integers(count // 30, size=count)
            corners = rng.uniform(0, 10 * count**0.5, (count // 30, 2))[objects]
            boxes = np.hstack([corners, corners + 40]) + rng.normal(0, 3, (count, 4))
            given = (boxes.astype("f"), objects % classes, 0.6, count // 10, distance)
            times.append(1e3 * seconds(partial(nms, *given), 2))
        row(f"{'DIoU-' * bool(distance)}NMS, {classes} classes", *times, "ms")


def steps(*_):
    """Two pictures at the family's own size, with 8 objects each and with 80."""
    hardware, rng, classes = set_up(MachineOptions()), np.random.default_rng(0), ("a", "b", "c")
    for name in CATALOGUE:
        model = assemble(name, classes, ModelOptions(weights="none"))
        hardware.place(model.network)
        learner = Learner(model, model.family.recipe, hardware, Team())
        learner.begin(frozen=True)
        (width, height), times = model.spec.sizing.size, []
        for count in (8, 8, 80):  # the first sets things up
            corners = rng.uniform(0, min(width, height) - 60, (count, 2))
            boxes = np.hstack([corners, corners + rng.uniform(10, 60, (count, 2))])
            truth = [[onelook.Detections(boxes, np.arange(count) % 3, classes)]] * 2
            pixels = rng.integers(0, 256, (2, height, width, 3), np.uint8)
            batch = Batch(pixels, truth, np.zeros(0, np.int64), 0)
            times.append(1e3 * seconds(partial(learner.step, [batch], 1e-4)))
        row(f"A training step of `{name}` at {width}", *times[1:], "ms")


def main():
    parts = {part.__name__: part for part in (commands, python, serve, suppression, steps)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    print("| | Usual | Ten times | Growth |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        write_shapes(Path(scratch, "sprites"), Path(scratch, "backgrounds"))
        for part in given.only:
            parts[part](given, Path(scratch))


if __name__ == "__main__":
    main()
