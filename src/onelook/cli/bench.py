from dataclasses import asdict
from json import dumps
from pathlib import Path

import onelook
from onelook.cli.parameters import RUNNING, AnyModel, Running


def bench(
    picture: Path | None = None,
    /,
    *,
    model: AnyModel = None,
    runs: int = 100,
    json: bool = False,
    running: Running = RUNNING,
) -> None:
    """Time a model on this computer, with each runtime and precision that it has.

    Parameters
    ----------
    picture
        By default, a generated 640x480 JPEG.
    runs
        How many to time, or fewer if five seconds pass first.
    json
        Print a JSON list.
    """
    from onelook.api.console import show_messages
    from onelook.cli.tables import print_table
    from onelook.inference.timing import STAGES

    show_messages()
    detector = onelook.Detector.load(model, **asdict(running))
    rows = onelook.bench(
        detector, picture, runs, runtime=running.runtime, precision=running.precision
    )
    if json:
        print(dumps(rows))
        return
    columns = [f"{row['runtime']} {row['precision']}" for row in rows]
    table = [
        [stage, *(f"{row[stage]['median']:.2f} ({row[stage]['p95']:.2f})" for row in rows)]
        for stage in (*STAGES, "total")
    ]
    table.append(["pictures/s, all cores", *(f"{row['throughput']:.1f}" for row in rows)])
    print_table(["ms: median (p95)", *columns], table)
