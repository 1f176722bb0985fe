"""Training pictures a second and batch-1 latency on a GPU, against Ultralytics at similar size.

    python benchmarks/race_gpu.py DATA [--device cuda] [--size 640] [--epochs 4]

DATA holds `aquarium`. Both sides start from random weights, so nothing is downloaded, and the first
epoch is not counted. onelook's latency needs onnxruntime-gpu. `--device cpu` tries the script out.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

import contests
import peers
import photos
from measure import ONELOOK, lines_of, run, spread

import onelook

BATCH = 16


def pace(marks, pictures):
    """Pictures a second, from pairs of epochs and seconds."""
    (first, start), *_, (last, end) = [mark for mark in marks if mark[0] >= 1]
    return pictures * (last - first) / (end - start)


def ours(given, out, folder):
    flags = ["--size", given.size, "--epochs", given.epochs, "--batch", BATCH, "--out", out]
    flags += ["--device", given.device, "--weights", "none", "--start-small", 1]
    run(*ONELOOK, "train", given.data / "aquarium", *flags, "--validate-every", 0)
    events = onelook.Run(out).events()
    marks = [(event["epoch"], event["seconds"]) for event in events if event["event"] == "step"]
    timed = run(sys.executable, peers.SCRIPTS / "onelook_predict.py", out, "auto", folder)
    return pace(marks, events[0]["train"]), lines_of(timed)[0]["one"]


def theirs(given, out, folder):
    python, offline = peers.python(given.peers), peers.offline(out.parent)
    index = contests.copy_for_peer(given.data, "aquarium", out.parent)
    options = {"imgsz": given.size, "epochs": given.epochs, "batch": BATCH, "close_mosaic": 0}
    options = json.dumps(options | {"device": given.device})
    run(python, peers.SCRIPTS / "yolo_train.py", "train", index, "", out, options, **offline)
    rows = csv.DictReader((out / "results.csv").read_text().splitlines())
    marks = [(int(row["epoch"]), float(row["time"])) for row in rows]
    script, weights = peers.SCRIPTS / "yolo_predict.py", out / "weights/best.pt"
    timed = run(
        python, script, "time", weights, json.dumps({"imgsz": given.size}), folder, **offline
    )
    return pace(marks, len(list(index.parent.glob("images/train/*")))), lines_of(timed)[0]["one"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    peers.add_option(parser)
    given = parser.parse_args()
    files = [sample.file for sample in contests.scored_pictures(given.data, "aquarium")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = photos.folder_of(files, "640×480", Path(scratch))
        rounds = [
            [
                side(given, Path(scratch, f"{side.__name__}-{turn}"), folder)
                for side in (theirs, ours)
            ]
            for turn in range(given.rounds)
        ]
    for peer, own in rounds:
        print(
            f"Pictures/s {peer[0]:.0f} and {own[0]:.0f}; latency {peer[1]:.1f} and {own[1]:.1f} ms"
        )
    print(f"Training: {spread([own[0] / peer[0] for peer, own in rounds])}")
    print(f"Latency: {spread([peer[1] / own[1] for peer, own in rounds])}")


if __name__ == "__main__":
    main()
