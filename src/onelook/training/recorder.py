"""Everything that a run writes while it trains. Tables and charts are made from its events."""

import csv
import io
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from onelook.core.files import write_atomic
from onelook.core.run import Event, Run
from onelook.models.base import Blueprint, Network
from onelook.models.weights import save_network
from onelook.training.checkpoint import Standing


class Recorder:
    def __init__(
        self,
        run: Run,
        blueprint: Blueprint,
        started: float,  # by `time.monotonic`
        listen: Callable[[Event], None],
        tensorboard: bool,
    ) -> None:
        self._run, self._blueprint, self._started, self._listen = run, blueprint, started, listen
        self._events, self._board = run.events(), None
        if tensorboard:
            from tensorboardX import SummaryWriter

            # After a resume it is written afresh, without the steps that were lost.
            shutil.rmtree(run.folder / "tensorboard", ignore_errors=True)
            self._board = SummaryWriter(str(run.folder / "tensorboard"), flush_secs=10)
        self._charted = 0  # the step of the last event that was
        for event in self._events:
            self._chart(event)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def count(self) -> int:
        return len(self._events)

    def emit(self, kind: str, **fields: Any) -> None:
        event = {"event": kind, "seconds": round(self.seconds, 2), **fields}
        self._run.record(event)
        self._events.append(event)
        self._chart(event)
        if kind == "validation":
            write_atomic(self._run.folder / "results.csv", _table(self._events))
        self._listen(event)

    def step(self, now: Standing, epoch: float, rate: float, losses: dict[str, float]) -> None:
        self.emit(
            "step",
            step=now.step,
            progress=now.progress,
            epoch=round(epoch, 2),
            rate=rate,
            losses=losses,
        )

    def keep(self, network: Network, name: str | None = None) -> None:
        """The best weights, or others under a name."""
        path = (
            self._run.folder / "checkpoints" / f"{name}.safetensors" if name else self._run.weights
        )
        save_network(network, self._blueprint, path)

    def checkpoint(self, content: bytes) -> None:
        write_atomic(self._run.checkpoint, content, durable=True)

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _chart(self, event: Event) -> None:
        if not self._board or event["event"] not in ("step", "validation"):
            return
        self._charted = event.get("step", self._charted)
        if event["event"] == "step":
            values = {f"loss/{name}": v for name, v in event["losses"].items()} | {
                "rate": event["rate"]
            }
        else:
            values = {f"validation/{name}": v for name, v in _scores(event).items()}
        for name, value in values.items():
            if value is not None:
                self._board.add_scalar(name, value, self._charted)


def _scores(validation: Event) -> dict[str, float | None]:
    return {
        k: v
        for k, v in validation.items()
        if k not in ("event", "seconds", "progress", "epoch", "best")
    }


def _table(events: Sequence[Event]) -> str:
    rows = list(_rows(events))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _rows(events: Sequence[Event]) -> Iterator[dict[str, Any]]:
    """One for each validation, with the mean losses since the one before."""
    steps: list[Event] = []
    for event in events:
        if event["event"] == "step" and event["losses"]:
            steps.append(event)
        elif event["event"] == "validation":
            names = steps[0]["losses"] if steps else ()
            losses = {f"{name}_loss": np.mean([s["losses"][name] for s in steps]) for name in names}
            row = {
                "epoch": event["epoch"],
                "seconds": event["seconds"],
                "rate": steps[-1]["rate"] if steps else None,
            }
            yield {k: v and f"{v:.6g}" for k, v in (row | losses | _scores(event)).items()}
            steps = []
