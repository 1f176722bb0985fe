"""Time to accuracy, and accuracy in the peer's time, against Ultralytics at its best.

    python benchmarks/race_training.py DATA PEER_WEIGHTS --keep DIR [--plot FILE.png]

The peer's whole command takes a median of T seconds. onelook gets T/5, T/3, T/2 and T, and the
ratio is T over the shortest whole command whose median AP reaches the peer's. Each finished run
is recorded in DIR, so the same command goes on with a race that was cut short.
"""

import argparse
import json
import shutil
from pathlib import Path
from statistics import geometric_mean, median

import contests
import peers
from measure import ONELOOK, run

import onelook


class Race:
    """On one dataset."""

    def __init__(self, name, given):
        self.name, self.given, self.contest = name, given, contests.CONTESTS[name]
        self.samples = contests.scored_pictures(given.data, name)

    def peer(self):
        return [self._kept(f"peer-{seed}", self._peer, seed) for seed in self.given.seeds]

    def ours(self, share):
        seconds = median(one["seconds"] for one in self.peer()) / share
        return [
            self._kept(f"onelook-{share:g}-{seed}", self._ours, seed, seconds)
            for seed in self.given.seeds
        ]

    def _kept(self, title, train, *arguments):
        out = self.given.keep.absolute() / f"{self.name}-{title}"
        if not (record := out.with_name(f"{out.name}.json")).exists():
            shutil.rmtree(out, ignore_errors=True)
            cost, rows = train(out, *arguments)
            ap = contests.ap(self.samples, rows)
            record.write_text(
                json.dumps({"seconds": cost.seconds, "megabytes": cost.megabytes, "ap": ap})
            )
            print(f"{out.name}: AP {ap:.3f} in {cost.seconds:.0f} s", flush=True)
        return json.loads(record.read_text())

    def _peer(self, out, seed):
        given, offline = self.given, peers.offline(self.given.keep)
        script = (peers.python(given.peers), peers.SCRIPTS / "yolo_train.py")
        index = contests.copy_for_peer(given.data, self.name, given.keep)
        options = json.dumps(
            {"imgsz": self.contest.size, "epochs": self.contest.epochs, "seed": seed}
        )
        cost = run(*script, "train", index, given.weights, out, options, **offline)
        run(*script, "detect", index, out, options, **offline)
        return cost, json.loads((out / "scored/predictions.json").read_text())

    def _ours(self, out, seed, seconds):
        flags = ["--time", f"{seconds:.0f}s", "--seed", seed, "--precision", self.given.precision]
        flags += ["--val-split", self.contest.validate] if self.contest.validate else []
        cost = run(*ONELOOK, "train", self.given.data / self.name, "--out", out, *flags)
        detector = onelook.Detector.load(out, precision=self.given.precision)
        return cost, contests.rows_of(detector, self.samples)


def middle(runs, key):
    return median(one[key] for one in runs)


def cell(runs):
    aps = [one["ap"] for one in runs]
    return (
        f"{median(aps):.3f} ({min(aps):.3f} to {max(aps):.3f}) in {middle(runs, 'seconds'):.0f} s"
    )


def report(results, shares):
    print("| Dataset | Ultralytics, in T |", *(f"T/{share:g} |" for share in shares), "Ratio |")
    print("|---" * (len(shares) + 3) + "|")
    ratios = []
    for name, (peer, *ours) in results.items():
        reached = [runs for runs in ours if middle(runs, "ap") >= middle(peer, "ap")]
        verdict = "not reached"
        if reached:
            best = min(reached, key=lambda runs: middle(runs, "seconds"))
            ratios.append(middle(peer, "seconds") / middle(best, "seconds"))
            each = [theirs["seconds"] / own["seconds"] for theirs in peer for own in best]
            verdict = f"{ratios[-1]:.1f} ({min(each):.1f} to {max(each):.1f})"
        print(f"| {name} | {' | '.join(map(cell, [peer, *ours]))} | {verdict} |")
    if len(ratios) == len(results):
        print(f"Geometric mean: {geometric_mean(ratios):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path, help="the peer's: yolov5n-coco-body.safetensors")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the runs")
    parser.add_argument("--only", nargs="+", choices=contests.CONTESTS, default=contests.CONTESTS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--shares", nargs="*", type=float, default=[5, 3, 2, 1], help="of T")
    parser.add_argument("--precision", default="auto", choices=["auto", "float32"])
    parser.add_argument("--plot", type=Path, help="a picture to draw the results in")
    peers.add_option(parser)
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    races = [Race(name, given) for name in given.only]
    results = {race.name: [race.peer(), *map(race.ours, given.shares)] for race in races}
    report(results, given.shares)
    if given.plot:
        run(peers.python(given.peers), peers.SCRIPTS / "plot.py", json.dumps(results), given.plot)


if __name__ == "__main__":
    main()
