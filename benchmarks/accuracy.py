"""Accuracy, time and memory of whole `onelook train` commands with default options.

    python benchmarks/accuracy.py DATA [--time 3m] [--seeds 0 1 2] [--no-bf16] [--keep DIR]

DATA holds `bccd`, `raccoon` and `aquarium`. Each model is scored through its model.onnx, on
pictures that neither trained nor validated it. Runs on Linux and macOS.
"""

import argparse
import json
import tempfile
from pathlib import Path

import torch
from measure import ONELOOK, run

import onelook
from onelook.metrics.scores import score
from onelook.models.weights import load_network
from onelook.training.hardware import Hardware
from onelook.training.store import PictureStore
from onelook.training.validate import detect

# The split to validate on, if not the default, and the split to score.
DATASETS = {"bccd": (None, "test"), "raccoon": (None, "test"), "aquarium": ("test", "val")}


def network_ap(data, split, out):
    """Of the trained weights in PyTorch, at float32."""
    samples, spec = onelook.load_dataset(data).split(split), onelook.Detector.load(out).model.spec
    network, hardware = (
        load_network(onelook.Run(out).weights)[0],
        Hardware(torch.device("cpu"), "float32", 1),
    )
    found = detect(network, samples, PictureStore(samples, spec.sizing), spec, hardware)
    return score([sample.truth for sample in samples], found).ap


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", default="3m")
    parser.add_argument("--seeds", nargs="+", default=["0"])
    parser.add_argument("--only", nargs="+", default=list(DATASETS), choices=DATASETS)
    parser.add_argument("--no-bf16", action="store_true", help="train and score in float32")
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    given = parser.parse_args()
    precision = ["--precision", "float32" if given.no_bf16 else "auto"]

    print("| Dataset | Seed | Size | Epochs | AP | AP50 | Export - network | Seconds | Peak GB |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for seed in given.seeds:
            for name in given.only:
                validate, split = DATASETS[name]
                data, out = given.data / name, (given.keep or Path(scratch)) / f"{name}-{seed}"
                flags = ["--time", given.time, "--seed", seed, "--out", out, *precision]
                cost = run(
                    *ONELOOK,
                    "train",
                    data,
                    *flags,
                    *(["--val-split", validate] if validate else []),
                )
                scored = run(
                    *ONELOOK, "eval", data, "-m", out, "--split", split, "--json", *precision
                )
                scores, events = json.loads(scored.output), onelook.Run(out).events()
                epochs = [event["epoch"] for event in events if event["event"] == "step"][-1]
                print(
                    f"| {name} | {seed} | {events[0]['size'][0]} | {epochs:.0f} "
                    f"| {scores['ap']:.3f} | {scores['ap50']:.3f} "
                    f"| {scores['ap'] - network_ap(data, split, out):+.4f} "
                    f"| {cost.seconds:.0f} | {cost.megabytes / 1000:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
