"""File to boxes: a trained onelook model against Ultralytics' YOLO26n at 320 through OpenVINO.

    python benchmarks/predict.py RUN PICTURES [--rounds 5] [--python TORCH_FREE_PYTHON]

The two sides take turns on the same cores. The peer has the model's number of classes and random
weights, so it finds nothing and has no boxes to process, which favours it. It is exported for the
shape that these pictures take at 320, so it spends nothing on padding.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
from pathlib import Path

import peers
from measure import run, spread

import onelook
from onelook.media.pictures import picture_size
from onelook.media.sources import find_pictures

TIMING = """
import json, statistics, sys, time
files = json.load(open(sys.argv[1]))
{setup}
for file in files[:20]:
    one(file)
many(files[:20])
times = []
for file in files:
    start = time.perf_counter()
    one(file)
    times.append(time.perf_counter() - start)
start = time.perf_counter()
many(files)
each = (time.perf_counter() - start) / len(files)
print(json.dumps([1000 * statistics.median(times), 1000 * each]))
"""
OURS = """
import onelook
one = onelook.Detector.load(sys.argv[2], precision=sys.argv[3])
many = lambda files: list(one.stream(files))
"""
THEIRS = """
from ultralytics import YOLO
model, size = YOLO(sys.argv[2], task="detect"), json.loads(sys.argv[3])
one = lambda file: model(file, imgsz=size, verbose=False)[0].boxes.xyxy
many = lambda files: [one(file) for file in files]
"""
EXPORT = """
import json, os, sys
from ultralytics import YOLO, settings
from ultralytics.nn.tasks import DetectionModel
settings.update(sync=False)
os.chdir(sys.argv[1])
model = YOLO("yolo26n.yaml")
network = DetectionModel("yolo26n.yaml", nc=int(sys.argv[2]), verbose=False)
network.args, network.task, model.model = model.model.args, "detect", network
print(os.path.abspath(model.export(format="openvino", imgsz=json.loads(sys.argv[3]))))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--python", default=sys.executable, help="the one to run onelook with")
    peers.add_option(parser)
    given = parser.parse_args()
    peer, files = peers.python(given.peers), [str(f) for f in find_pictures([given.pictures])]
    size = picture_size(files[0])
    shape = json.dumps([32 * math.ceil(10 * side / max(size)) for side in reversed(size)])
    classes = len(onelook.Detector.load(given.run).classes)

    with tempfile.TemporaryDirectory() as scratch:
        listing, offline = Path(scratch, "files.json"), peers.offline(scratch)
        listing.write_text(json.dumps(files))
        exported = run(peer, "-c", EXPORT, scratch, classes, shape, **offline).output.splitlines()[
            -1
        ]
        ours = (given.python, "-c", TIMING.format(setup=OURS), listing, given.run)
        sides = {
            "YOLO26n": (peer, "-c", TIMING.format(setup=THEIRS), listing, exported, shape),
            "onelook": (*ours, "auto"),
            "onelook, bf16 off": (*ours, "float32"),
        }
        rounds = [
            {
                name: json.loads(run(*c, **offline).output.splitlines()[-1])
                for name, c in sides.items()
            }
            for _ in range(given.rounds)
        ]

    print(
        "| | One at a time, ms | Speed-up | Whole folder, ms each | Speed-up |\n" + "|---" * 5 + "|"
    )
    for name in sides:
        cells = [name]
        for kind in (0, 1):
            ratios = [times["YOLO26n"][kind] / times[name][kind] for times in rounds]
            cells.append(f"{statistics.median(times[name][kind] for times in rounds):.1f}")
            cells.append(spread(ratios))
        print(f"| {' | '.join(cells)} |")

    starts = {
        "--help": ["--help"],
        "predict, one picture": ["predict", files[0], "-m", given.run, "--json"],
    }
    for name, arguments in starts.items():
        costs = [run(given.python, "-m", "onelook", *arguments) for _ in range(9)]
        seconds = statistics.median(cost.seconds for cost in costs)
        print(f"A fresh `onelook {name}`: {seconds:.2f} s")


if __name__ == "__main__":
    main()
