from dataclasses import asdict
from functools import partial
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

import onelook
from onelook.cli.parameters import READING, Reading

if TYPE_CHECKING:
    from onelook.data.check import Check


def check(
    data: Path, /, *, out: Path | None = None, json: bool = False, reading: Reading = READING
) -> None:
    """Count a dataset, open every picture, and list every problem and copy.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    out
        A new folder for report.html. By default, one under runs/; with --json, no report.
    json
        Print it all as JSON.
    """
    from onelook.api.console import track
    from onelook.core.files import fresh_folder
    from onelook.data.check import check as run_check

    folder = None if json and out is None else fresh_folder(out, "check")
    dataset = onelook.load_dataset(data, **asdict(reading))
    found = run_check(dataset, partial(track, doing="Opening pictures"))
    if folder:
        from onelook.pages.dataset import write_check

        write_check(folder / "report.html", found)
    if json:
        print(dumps(found.to_json()))
    elif folder:
        _print(found)
        print(f"Report: {folder / 'report.html'}")
    found.dataset.require_boxes()


def _print(found: "Check") -> None:
    from onelook.api.console import printable
    from onelook.cli.tables import print_table
    from onelook.core.units import count
    from onelook.data.problems import by_kind

    dataset, splits = found.dataset, found.dataset.splits
    print(printable(dataset.headline()), end="\n\n")
    rows = [
        [
            name,
            total,
            f"{total / max(len(found.boxes), 1):.1%}",
            *(found.class_counts[name][s] for s in splits),
        ]
        for name, total in found.totals.items()
    ]
    print_table(["class", "boxes", "share", *splits], rows)
    sizes = ", ".join(f"{number:,} {band}" for band, number in found.sizes.items())
    print(
        f"Boxes: {sizes}; median {'x'.join(f'{side:.0f}' for side in found.median_size) or 0} px."
    )
    print(
        f"Pictures without objects: {found.backgrounds:,}. "
        f"Groups of copies or near-copies: {len(found.copies):,}."
    )
    for group in by_kind(dataset.problems):
        print(f"\n{group[0].kind}: {count(len(group), 'case')}, {group[0].action}")
        for problem in group:
            print(printable(f"  {problem}"))
    print("" if dataset.problems else "No problems were found.")
