"""Draws the training race. Takes its results as JSON, and the picture's name."""

import json
import sys
from statistics import median

from matplotlib.figure import Figure

OURS, THEIRS = "#1f6fb2", "#c8551b"
results = json.loads(sys.argv[1])
figure = Figure((3.6 * len(results), 3.2), layout="constrained")
panels = figure.subplots(1, len(results), squeeze=False)[0]
for panel, (name, (peer, *ours)) in zip(panels, results.items(), strict=True):
    for side, groups, colour in (("onelook", ours, OURS), ("Ultralytics", [peer], THEIRS)):
        runs = [run for group in groups for run in group]
        keys = ("seconds", "ap")
        panel.plot(*([run[key] for run in runs] for key in keys), ".", color=colour, alpha=0.4)
        middles = ([median(run[key] for run in group) for group in groups] for key in keys)
        panel.plot(*middles, "o-", color=colour, label=side)
    panel.axhline(median(run["ap"] for run in peer), color=THEIRS, linestyle=":", linewidth=1)
    panel.set(title=name, xlabel="seconds, whole command", xlim=(0, None))
    panel.spines[["top", "right"]].set_visible(False)
panels[0].set_ylabel("AP")
panels[-1].legend(frameon=False)
figure.savefig(sys.argv[2], dpi=110)
