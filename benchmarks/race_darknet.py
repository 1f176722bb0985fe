"""The same Darknet weights from file to boxes, against OpenCV 4's DNN module.

    python benchmarks/race_darknet.py DATA [--rounds 5] [--keep DIR]

DATA holds `coco-val` and `darknet`. Yolo-Fastest-xl has its real weights. The others get random
ones, which take as long to run; with them int8 cannot be scored, so all its convolutions are int8.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import peers
import photos
import torch
from measure import lines_of, run, spread

import onelook
from onelook.core.options import ModelOptions
from onelook.darknet.published import COCO
from onelook.darknet.weights import weights_bytes
from onelook.deploy.int8 import quantised
from onelook.deploy.onnx_file import simplified
from onelook.media.resize import prepare
from onelook.models.assemble import assemble

MODELS = {"yolov4-tiny": "cfg", "yolov3": "cfg", "yolo-fastest-1.1-xl": "pretrained"}


@torch.no_grad()
def write_random_weights(cfg, files):
    model = assemble(str(cfg), COCO, ModelOptions(weights="none", anchors="keep"))
    for layer in model.network.train().modules():
        layer.momentum = 1  # so that each norm takes these pictures' statistics, and nothing fades
    model.network(torch.tensor(np.stack([prepare(f, model.spec.sizing).pixels for f in files])))
    tensors = {name: value.numpy() for name, value in model.network.state_dict().items()}
    cfg.with_suffix(".weights").write_bytes(weights_bytes(model.network.layout, tensors))


def prepared(name, given, files):
    """The cfg, with its weights and its int8 model beside it."""
    source, cfg = given.data / "darknet" / MODELS[name] / f"{name}.cfg", given.keep / f"{name}.cfg"
    if not (int8 := given.keep / f"{name}.onnx").exists():
        (given.keep / "coco.names").write_text("\n".join(COCO))
        shutil.copyfile(source, cfg)
        if (real := source.with_suffix(".weights")).exists():
            shutil.copyfile(real, cfg.with_suffix(".weights"))
        else:
            write_random_weights(cfg, files[:2])
        model = simplified(onelook.Detector.load(cfg).model)
        inputs = [prepare(file, model.spec.sizing).pixels for file in files[:4]]
        int8.write_bytes(next(quantised(model, inputs))[1].to_bytes())
    return cfg, int8


def race(name, given, files, folder):
    cfg, int8 = prepared(name, given, files)
    side = onelook.Detector.load(int8).model.spec.sizing.size[0]
    ours = (sys.executable, peers.SCRIPTS / "onelook_predict.py")
    theirs = (sys.executable, peers.SCRIPTS / "opencv4_predict.py", cfg, side, folder)
    sides = [(cfg, "auto"), (cfg, "float32"), (int8, "auto")]
    rounds = [
        lines_of(run(*theirs, PYTHONPATH=peers.opencv4(given.peers)))
        + [lines_of(run(*ours, *own, folder))[0] for own in sides]
        for _ in range(given.rounds)
    ]
    cells = [f"{name} at {side}", f"{median(turn[0]['one'] for turn in rounds):.1f}"]
    for place in (1, 2, 3):
        ratios = spread([turn[0]["one"] / turn[place]["one"] for turn in rounds])
        cells.append(f"{median(turn[place]['one'] for turn in rounds):.1f}: {ratios}")
    cells.append(f"{rounds[0][0]['boxes']:.1f} and {rounds[0][1]['boxes']:.1f}")
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--keep", type=Path, help="a folder to leave the models in")
    peers.add_option(parser)
    given = parser.parse_args()
    files = [sample.file for sample in onelook.load_dataset(given.data / "coco-val").samples]
    print("| ms a picture | OpenCV | onelook | bf16 off | int8 | Boxes |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        given.keep = given.keep or Path(scratch)
        given.keep.mkdir(exist_ok=True)
        folder = photos.folder_of(files, "640×480", Path(scratch), count=8)
        for name in given.only:
            race(name, given, files, folder)


if __name__ == "__main__":
    main()
