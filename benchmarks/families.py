"""Every classic family trained by one `onelook train` command, and scored on a test split.

    python benchmarks/families.py DATA [--time 3m] [--only NAME...] [--keep DIR]

DATA holds `bccd`, `raccoon` and `darknet`. Besides the catalogue's names, --only takes `sprites`
(single-box beside onelook-n on generated pictures) and `tree` (a class that never has a box).
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from measure import ONELOOK, run

import onelook
from onelook.core.options import SynthOptions
from onelook.data.synth.generate import synthesise
from onelook.data.synth.shapes import write_shapes

IMAGENET = ["--backbone", "mobilenetv4_conv_small"]
FASTEST = "{data}/darknet/pretrained/yolo-fastest-1.1"
# The dataset, the time, and the flags besides -m.
ROWS = {
    "yolov4-tiny": ("bccd", "90s", ["--weights", "none"]),
    "yolov2-tiny": ("bccd", "4m", []),
    "ssd300-mobilenetv2": ("bccd", "2m", []),
    "yolo-fastest-1.1": ("bccd", "1m", ["--weights", f"{FASTEST}.weights"]),
    "yolo-fastest-1.1-xl": ("bccd", "1m", ["--weights", f"{FASTEST}-xl.weights"]),
    "yolov3-tiny": ("bccd", "90s", ["--weights", "none"]),
    "yolov3": ("bccd", "2m", [*IMAGENET, "--size", "320"]),
    "yolov3-spp": ("bccd", "2m", [*IMAGENET, "--size", "320"]),
    "yolov2": ("bccd", "2m", IMAGENET),
    "yolo9000": ("bccd", "90s", IMAGENET),
    "ssd300-resnet50": ("bccd", "2m", []),
    "ssd300-vgg16": ("bccd", "3m", []),
    "yolov1": ("raccoon", "90s", [*IMAGENET, "--width", "0.25"]),
    "single-box": ("raccoon", "1m", IMAGENET),
}


def trained(data, out, time, *flags):
    """The run's plan, its epochs and the command's cost."""
    cost = run(*ONELOOK, "train", data, "--time", time, "--out", out, *flags)
    events = onelook.Run(out).events()
    epochs = [event["epoch"] for event in events if event["event"] == "step"][-1]
    return events[0], epochs, cost


def scored(data, out):
    return json.loads(run(*ONELOOK, "eval", data, "-m", out, "--json").output)


def family(name, given, scratch):
    dataset, time, flags = ROWS[name]
    flags = [flag.format(data=given.data) for flag in flags]
    plan, epochs, cost = trained(
        given.data / dataset, scratch / name, given.time or time, "-m", name, *flags
    )
    scores = scored(given.data / dataset, scratch / name)
    print(
        f"| {name} | {dataset} | {plan['start'] or 'random'} | {plan['size'][0]} "
        f"| {cost.seconds:.0f} | {epochs:.0f} | {scores['ap']:.3f} | {scores['ap50']:.3f} "
        f"| {cost.megabytes / 1000:.1f} |",
        flush=True,
    )


def generated(folder, classes, **settings):
    """Pictures of these shapes. No sprite or background is in two splits."""
    write_shapes(folder / "sprites", folder / "backgrounds", seed=settings.get("seed", 0))
    for shapes in list((folder / "sprites").iterdir()):
        if shapes.name not in classes:
            shutil.rmtree(shapes)
    synthesise(
        folder / "sprites", folder / "backgrounds", folder / "data", SynthOptions(**settings)
    )
    return folder / "data"


def sprites(given, scratch):
    data = generated(
        scratch / "sprites", ["star"], count=2000, objects="1", scale="0.25-0.6", val=0.05
    )
    for name in ("single-box", "onelook-n"):
        _, epochs, cost = trained(
            data, scratch / f"sprites-{name}", given.time or "90s", "-m", name
        )
        scores = scored(data, scratch / f"sprites-{name}")
        print(
            f"{name} on {scores['images']} unseen pictures, after {cost.seconds:.0f} s and "
            f"{epochs:.0f} epochs: error {scores['pixel_error']:.2f} px, "
            f"IoU {scores['mean_iou']:.3f}",
            flush=True,
        )


def tree(given, scratch):
    every, look = ["flower", "heart", "star"], {"size": "256", "scale": "0.3-0.6"}
    boxed = generated(scratch / "boxed", ["flower", "star"], count=400, objects="1-2", **look)
    single = generated(scratch / "single", every, count=400, objects="1", seed=1, **look)
    unseen = generated(
        scratch / "unseen", every, count=400, objects="1-2", seed=2, test=0.4, **look
    )
    for sample in onelook.load_dataset(single).samples:
        (folder := scratch / "tags" / sample.truth.names[0]).mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.path, folder / sample.name.replace("/", "-"))
    (scratch / "tree.txt").write_text("round/flower\nround/heart\nstar\n")
    flags = ["--tree", scratch / "tree.txt", "--classification", scratch / "tags", "--size", "256"]
    trained(boxed, scratch / "tree", given.time or "1m", "-m", "yolo9000", *IMAGENET, *flags)
    per_class = scored(unseen, scratch / "tree")["per_class"]
    print("AP50; heart never had a box:", {k: round(v["ap50"], 3) for k, v in per_class.items()})


def main():
    others = {"sprites": sprites, "tree": tree}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", help="for every run, instead of its own")
    parser.add_argument("--only", nargs="+", default=[*ROWS, *others], choices=[*ROWS, *others])
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    given = parser.parse_args()
    print(
        "| Model | Dataset | Start | Size | Seconds | Epochs | AP | AP50 | Peak GB |\n"
        + "|---" * 9
        + "|"
    )
    with tempfile.TemporaryDirectory() as temporary:
        scratch = given.keep or Path(temporary)
        for name in given.only:
            if name in others:
                others[name](given, scratch)
            else:
                family(name, given, scratch)


if __name__ == "__main__":
    main()
