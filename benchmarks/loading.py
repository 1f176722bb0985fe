"""Loading 50,000 labelled pictures against supervision, and how near-copy search grows.

    python benchmarks/loading.py [--pictures 50000] [--rounds 3] [--keep DIR]

The pictures are generated 320×240 JPEGs, all different, with 1 to 9 boxes each. Times leave out
imports on both sides; memory is the peak of the whole process. Files are in the system's cache.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peers
from measure import run, spread
from PIL import Image

from onelook import Dataset, Detections
from onelook.core.parallel import ordered_map
from onelook.data.copies import fingerprint_file, group_copies
from onelook.data.dataset import Sample
from onelook.data.write import write_labels, writer

SIZE, CLASSES = (320, 240), tuple(f"class {i}" for i in range(20))
TIMING = """
import os, sys, time
{setup}
os.chdir(sys.argv[1])
start = time.perf_counter()
dataset = {load}
print(time.perf_counter() - start, len(dataset))
"""
OURS = TIMING.format(setup="from onelook import load_dataset", load="load_dataset('.')")
THEIRS = {
    "voc": "from_pascal_voc('JPEGImages', 'Annotations')",
    "yolo": "from_yolo('images/train', 'labels/train', 'data.yaml')",
    "coco": "from_coco('images/train', 'annotations/instances_train.json')",
}


def generate(root, count):
    def make(number):
        rng, file = np.random.default_rng(number), root / f"pictures/{number}.jpg"
        Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8)).resize(SIZE).save(file)
        corners = rng.integers(0, 150, (rng.integers(1, 10), 2))
        boxes = np.hstack([corners, corners + rng.integers(8, 90, corners.shape)])
        return file, Detections(boxes, rng.integers(0, 20, len(boxes)), CLASSES)

    (root / "pictures").mkdir(parents=True)
    made = list(ordered_map(make, range(count)))
    for name in THEIRS:
        folder = writer(name).pictures("train")
        samples = tuple(Sample(str(f), f"{folder}/{f.name}", SIZE, t, "train") for f, t in made)
        write_labels(Dataset(root, CLASSES, samples), writer(name), root / name)
        for sample in samples:
            os.link(sample.file, root / name / sample.name)


def race(root, name, peer, rounds, count):
    theirs = TIMING.format(
        setup="from supervision import DetectionDataset as D", load=f"D.{THEIRS[name]}"
    )
    seconds, megabytes = np.zeros((2, 2, rounds))
    for turn in range(rounds):
        for side, (python, code) in enumerate([(sys.executable, OURS), (peer, theirs)]):
            cost = run(python, "-c", code, root / name)
            seconds[side, turn], loaded = map(float, cost.output.split()[-2:])
            megabytes[side, turn] = cost.megabytes
            assert loaded == count
    ratios = seconds[1] / seconds[0]
    cells = [
        f"{np.median(s):.1f} s, {m.max():.0f} MB" for s, m in zip(seconds, megabytes, strict=True)
    ]
    print(
        f"| {name} | {' | '.join(cells)} | {spread(ratios)} |",
        flush=True,
    )


def search_time(files):
    start = time.perf_counter()
    fingerprints = list(ordered_map(fingerprint_file, files))
    read = time.perf_counter()
    group_copies(fingerprints)
    return read - start, time.perf_counter() - read


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pictures", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to keep the generated sets in")
    parser.add_argument("--generate", action="store_true", help=argparse.SUPPRESS)
    peers.add_option(parser)
    given = parser.parse_args()
    if given.generate:
        generate(given.keep, given.pictures)
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = given.keep or Path(scratch, "sets")
        if not root.exists():  # in its own process: a child's peak memory starts from its parent's
            run(
                sys.executable, __file__, "--generate", "--keep", root, "--pictures", given.pictures
            )
        print("| Format | onelook | supervision | Speed-up |\n" + "|---" * 4 + "|")
        for name in THEIRS:
            race(root, name, peers.python(given.peers), given.rounds, given.pictures)
        files = sorted((root / "pictures").iterdir())
        for some in (files[: len(files) // 10], files):
            times = [search_time(some) for _ in range(given.rounds)]
            reading, searching = map(statistics.median, zip(*times, strict=True))
            print(f"{len(some):,} pictures: {reading:.1f} s to read, {searching:.2f} s to search")


if __name__ == "__main__":
    main()
