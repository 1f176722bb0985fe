"""Scoring 5,000 pictures with 100 detections each, against pycocotools.

    python benchmarks/race_scoring.py [--rounds 3] [--pictures 5000]

The labels are generated, with COCO's 80 classes and its 7 boxes a picture. onelook's time includes
the two VOC scores, which the peer does not give.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import peers
from measure import ONELOOK, lines_of, run, spread

import onelook
from onelook.metrics.scores import score

CLASSES, EACH = 80, 100


def write_case(folder, pictures):
    """Half of the detections lie near a true box, and score more the nearer they are."""
    rng, annotations, results = np.random.default_rng(0), [], []

    def boxes(count):
        return np.hstack([rng.uniform(0, 230, (count, 2)), rng.uniform(8, 250, (count, 2))])

    for image in range(1, pictures + 1):
        true = boxes(rng.geometric(1 / 7))
        labels = rng.choice(rng.integers(1, CLASSES + 1, 3), len(true))
        annotations += [
            {"image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3]}
            for label, box in zip(labels.tolist(), true.round(2).tolist(), strict=True)
        ]
        aims, errors = rng.integers(len(true), size=EACH // 2), rng.random((EACH // 2, 1))
        near = (
            true[aims] + errors * rng.uniform(-0.4, 0.4, (len(aims), 4)) * true[aims][:, [2, 3] * 2]
        )
        rows = zip(
            np.append(labels[aims], rng.integers(1, CLASSES + 1, EACH // 2)).tolist(),
            np.vstack([near, boxes(EACH // 2)]).round(2).tolist(),
            np.append((1 - errors) ** 8, rng.random(EACH // 2) / 4).round(5).tolist(),
            strict=True,
        )
        results += [
            {"image_id": image, "category_id": label, "bbox": box, "score": chance}
            for label, box, chance in rows
        ]
    truth = {
        "info": {},
        "categories": [{"id": n, "name": f"class {n}"} for n in range(1, CLASSES + 1)],
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 481}
            for n in range(1, pictures + 1)
        ],
        "annotations": [a | {"id": n, "iscrowd": 0} for n, a in enumerate(annotations, 1)],
    }
    (folder / "data").mkdir()
    (folder / "data/truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))
    return folder / "data/truth.json", folder / "results.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pictures", type=int, default=5000)
    given = parser.parse_args()
    times = {"Whole commands": [], "Once the files are read": []}
    with tempfile.TemporaryDirectory() as scratch:
        truth, results = write_case(Path(scratch), given.pictures)
        read = onelook.evaluate(truth, detections=results)
        for _ in range(given.rounds):
            theirs = run(sys.executable, peers.SCRIPTS / "coco_score.py", truth, results)
            ours = run(*ONELOOK, "eval", truth, "--detections", results, "--json")
            (peer,), (own,) = lines_of(theirs), lines_of(ours)
            assert abs(peer["ap"] - own["ap"]) < 1e-4, (peer["ap"], own["ap"])
            start = time.perf_counter()
            score(read.truth, read.found)
            times["Once the files are read"].append((peer["seconds"], time.perf_counter() - start))
            times["Whole commands"].append((theirs.seconds, ours.seconds))
    for name, pairs in times.items():
        peer_time, own_time = map(median, zip(*pairs, strict=True))
        ratios = spread([a / b for a, b in pairs])
        print(f"{name}: pycocotools {peer_time:.1f} s, onelook {own_time:.2f} s: {ratios}")
    print(f"AP {own['ap']:.4f}; {theirs.megabytes:.0f} MB and {ours.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
