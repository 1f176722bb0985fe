"""A trained model from file to boxes, and in a fresh process, against Ultralytics' nano.

    python benchmarks/race_prediction.py DATA NAME OUR_RUN PEER_RUN [--rounds 5]

The runs are two that race_training.py kept for the dataset NAME. Each of the peer's CPU exports
is tried once, and the quickest for each column goes on to the rounds.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import contests
import peers
import photos
from measure import ONELOOK, lines_of, run, spread

import onelook

EXPORTS = {
    "ONNX": {"format": "onnx"},
    "OpenVINO": {"format": "openvino"},
    "OpenVINO int8": {"format": "openvino", "quantize": 8},
    "OpenVINO int8, batches of 8": {"format": "openvino", "quantize": 8, "batch": 8},
}
COLUMNS = [(place, kind) for place in range(len(photos.SIZES)) for kind in ("one", "many")]


def exported(given, scratch):
    """For each export: its file and settings. They are kept in the peer's run."""
    script = (peers.python(given.peers), peers.SCRIPTS / "yolo_predict.py")
    side = contests.CONTESTS[given.name].size
    shape = [32 * math.ceil(side * 3 / 4 / 32), side]  # so that it spends nothing on padding
    index, exports = contests.copy_for_peer(given.data, given.name, scratch), {}
    for number, (name, options) in enumerate(EXPORTS.items()):
        folder = given.theirs.absolute() / f"export-{number}"
        options = json.dumps(options | {"imgsz": shape, "data": str(index)})
        if not (done := folder / "file.txt").exists():
            folder.mkdir(exist_ok=True)
            weights = shutil.copy(given.theirs / "weights/best.pt", folder)
            cost = run(*script, "export", weights, options, **peers.offline(scratch))
            done.write_text(cost.output.splitlines()[-1])
        exports[name] = (*script, "time", done.read_text(), options)
    return exports, shape


def file_to_boxes(given, exports, int8, folders, scratch):
    def timed(command):
        figures = lines_of(run(*command, *folders, **peers.offline(scratch)))
        return {(place, kind): figures[place][kind] for place, kind in COLUMNS}

    trials = {name: timed(command) for name, command in exports.items()}
    quickest = {column: min(trials, key=lambda name: trials[name][column]) for column in COLUMNS}
    script = (sys.executable, peers.SCRIPTS / "onelook_predict.py")
    ours = {"onelook": (*script, given.ours, "auto"), "onelook, int8": (*script, int8, "auto")}
    if onelook.Detector.load(given.ours).runtime.precision == "bf16":
        ours["onelook, bf16 off"] = (*script, given.ours, "float32")
    sides = {name: exports[name] for name in quickest.values()} | ours
    rounds = [{name: timed(c) for name, c in sides.items()} for _ in range(given.rounds)]

    titles = [f"{size}, {kind}" for size in photos.SIZES for kind in ("one", "folder")]
    print(f"| ms a picture | {' | '.join(titles)} |\n" + "|---" * 5 + "|")
    for name in exports | ours:
        cells, own = [name], [turn[name] for turn in rounds] if name in sides else [trials[name]]
        for column in COLUMNS:
            cells.append(f"{median(turn[column] for turn in own):.1f}")
            if name in ours:
                ratios = [turn[quickest[column]][column] / turn[name][column] for turn in rounds]
                cells[-1] += f": {spread(ratios)}"
        print(f"| {' | '.join(cells)} |", flush=True)


def fresh_process(given, onnx, shape, picture, scratch):
    """Both commands draw the picture and save it."""
    yolo = peers.python(given.peers).with_name("yolo")
    theirs = (yolo, "predict", f"model={onnx}", f"source={picture}", f"imgsz={shape}")
    ours = (*ONELOOK, "predict", picture, "-m", given.ours)
    rounds = [
        (
            run(*theirs, "task=detect", f"project={scratch}", **peers.offline(scratch)),
            run(*ours, "--out", scratch / f"drawn-{turn}"),
        )
        for turn in range(given.rounds + 3)
    ][1:]  # the first fills the caches
    for key in ("seconds", "megabytes"):
        pairs = [[getattr(cost, key) for cost in pair] for pair in rounds]
        peer, own = map(median, zip(*pairs, strict=True))
        ratios = spread([a / b for a, b in pairs])
        print(f"A fresh process, {key}: Ultralytics {peer:.2f}, onelook {own:.2f}: {ratios}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("name", choices=contests.CONTESTS)
    parser.add_argument("ours", type=Path)
    parser.add_argument("theirs", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["boxes", "process"])
    peers.add_option(parser)
    given = parser.parse_args()
    samples = contests.scored_pictures(given.data, given.name)
    peer = contests.ap(samples, json.loads((given.theirs / "scored/predictions.json").read_text()))
    with tempfile.TemporaryDirectory() as temporary:
        scratch, files = Path(temporary), [sample.file for sample in samples]
        int8, data = scratch / "int8.onnx", given.data / given.name
        flags = ("--to", "onnx", "--int8", "--max-ap-loss", 1, "--data", data, "--out", int8)
        run(*ONELOOK, "export", "-m", given.ours, *flags)
        own, small = (
            contests.ap(samples, contests.rows_of(onelook.Detector.load(model), samples))
            for model in (given.ours, int8)
        )
        folders = [photos.folder_of(files, kind, scratch) for kind in photos.SIZES]
        exports, shape = exported(given, scratch)
        detect = ["detect" if word == "time" else word for word in exports["OpenVINO int8"]]
        theirs = contests.ap(samples, lines_of(run(*detect, *files, **peers.offline(scratch))))
        print(f"AP, and in int8: onelook {own:.3f}, {small:.3f}; peer {peer:.3f}, {theirs:.3f}")
        if given.only != "process":
            file_to_boxes(given, exports, int8, folders, scratch)
        if given.only != "boxes":
            fresh_process(given, exports["ONNX"][3], shape, folders[0] / "0.jpg", scratch)


if __name__ == "__main__":
    main()
