from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from onelook.cli.parameters import READING, Reading

_CELL = 32  # input pixels to a cell of YOLO's coarsest grid


def anchors(
    data: Path,
    /,
    *,
    k: Annotated[int, Parameter(name="-k")] = 9,
    size: str = "416",
    resize: Literal["letterbox", "stretch"] = "letterbox",
    seed: int = 0,
    out: Path | None = None,
    json: bool = False,
    reading: Reading = READING,
) -> None:
    """Fit anchor sizes to the training boxes.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    k
        How many anchors: 9 for YOLOv3, 6 for the tiny ones, 5 for YOLOv2.
    size
        The network's input size, N or WxH.
    resize
        How pictures are fitted to it. AlexeyAB's Darknet stretches unless letter_box=1.
    seed
        The same seed gives the same anchors.
    out
        A new folder for report.html. By default, one under runs/; with --json, no report.
    json
        Print the anchors as JSON.
    """
    from onelook.api.reading import open_dataset
    from onelook.cli.tables import print_table
    from onelook.core.files import fresh_folder
    from onelook.core.spec import Sizing
    from onelook.core.units import parse_size
    from onelook.data.anchors import fit_anchors
    from onelook.pages.dataset import write_anchors

    folder = None if json and out is None else fresh_folder(out, "anchors")
    sizing, dataset = Sizing(parse_size(size), resize), open_dataset(data, reading)
    found = fit_anchors(dataset.training(), k, sizing, seed)
    sizes = found.sizes.tolist()
    head = ["anchor", "pixels", "grid cells", "w/h", "boxes"]
    rows = [
        [n, f"{w:.1f} x {h:.1f}", f"{w / _CELL:.2f} x {h / _CELL:.2f}", f"{w / h:.2f}", members]
        for n, ((w, h), members) in enumerate(zip(sizes, found.members, strict=True), 1)
    ]
    pixels = ",  ".join(f"{max(1, round(w))},{max(1, round(h))}" for w, h in sizes)
    cells = ",  ".join(f"{w / _CELL:.4f},{h / _CELL:.4f}" for w, h in sizes)
    cfg = f"# in each [yolo]\nanchors = {pixels}\nnum = {k}\n\n"
    cfg += f"# or in [region]\nanchors = {cells}\nnum = {k}"
    if folder:
        write_anchors(folder / "report.html", dataset.root.resolve().name, found, head, rows, cfg)
    if json:
        about = {
            "size": sizing.size,
            "cells": (found.sizes / _CELL).round(4).tolist(),
            "members": found.members,
        }
        print(
            dumps({"anchors": found.sizes.round(2).tolist(), "mean_iou": found.mean_iou, **about})
        )
    elif folder:
        print_table(head, rows)
        print(
            f"Mean IoU {found.mean_iou:.3f} over {len(found.shapes):,} training boxes.\n\n{cfg}\n"
        )
        print(f"Plot: {folder / 'report.html'}")
