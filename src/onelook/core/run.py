"""A run folder: what training leaves, and how to read it back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onelook.core.errors import OnelookError, check_version
from onelook.core.files import ESCAPED, sha256, write_atomic, write_json
from onelook.core.reading import parse_json

VERSION = 1  # of events.jsonl and split.json
EVENTS = "events.jsonl"
Event = dict[str, Any]


def digest(picture: Path) -> str:
    """Identifies a picture's bytes, so that a run knows it under any name on any computer."""
    return sha256(picture)[:20]


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def create(cls, folder: Path, config: str) -> "Run":
        """Claim a folder, which two runs started together cannot both do."""
        run = cls(folder)
        if not run.config.exists():
            write_atomic(run.config, config)  # first, so that even now a killed run can resume
        (folder / EVENTS).touch(exist_ok=False)
        return run

    @classmethod
    def weights_of(cls, model: Path) -> Path | None:
        """The weights, if `model` is a run's folder, its model file or such weights themselves."""
        run = cls(model.parent if model.suffix == ".onnx" else model)
        weights = model if model.suffix == ".safetensors" else run.weights
        return weights if weights.is_file() else None

    @property
    def config(self) -> Path:
        return self.folder / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        """There only while the run is unfinished."""
        return self.folder / "checkpoint.safetensors"

    @property
    def is_finished(self) -> bool:
        kinds = [event["event"] for event in self.events()]
        return "finish" in kinds and not ("interrupted" in kinds and self.checkpoint.exists())

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def record(self, event: Event) -> None:
        with (self.folder / EVENTS).open("a", encoding="utf-8", errors=ESCAPED) as file:
            file.write(json.dumps(event, ensure_ascii=False) + "\n")

    def rewind(self, events: int) -> None:
        """Forget all but the first events: the work after a checkpoint is done again."""
        path = self.folder / EVENTS
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        write_atomic(path, b"".join(lines[:events]))

    def events(self) -> list[Event]:
        """Everything recorded so far. A last line that is still being written is left out."""
        path = self.folder / EVENTS
        lines = path.read_bytes().split(b"\n")[:-1] if path.is_file() else []
        events = [_parse(line, path) for line in lines]
        if events:
            check_version(events[0].get("version"), VERSION, path)
        return events

    def save_split(self, split: dict[str, dict[str, str]]) -> None:
        """Store the `train` and `val` pictures, each as {path in the dataset: digest}."""
        write_json(self.folder / "split.json", {"version": VERSION, **split})

    def split(self) -> dict[str, dict[str, str]]:
        """What `save_split` stored; empty for a model file that left its run folder."""
        path = self.folder / "split.json"
        if not path.is_file():
            return {}
        stored = _parse(path.read_bytes(), path)
        check_version(stored.pop("version", None), VERSION, path)
        return stored


def _parse(data: bytes, path: Path) -> dict[str, Any]:
    try:
        return dict(parse_json(data))
    except (ValueError, TypeError) as error:
        raise OnelookError(f"{path} is damaged ({error}). Copy the run folder again.") from error
