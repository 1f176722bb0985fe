"""All the options of a run as one value: from flags, a file or Python, and saved with the run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import cyclopts
import yaml

from onelook.core import units
from onelook.core.errors import OnelookError, check_version, unknown
from onelook.core.options import (
    AugmentOptions,
    MachineOptions,
    ModelOptions,
    ReadOptions,
    RecipeOptions,
    RecordOptions,
    TrainOptions,
)
from onelook.core.reading import parse_yaml, read_small_text

VERSION = 1
DEFAULT_MODEL = "onelook-n"
_OF_ONE_CALL = ("out", "resume", "on", "config", "remote_python")  # not saved
_SHARES = (
    *("warm_up", "hold", "final_rate", "freeze_until", "average", "cut", "label_smoothing"),
    *("mosaic", "mosaic_until", "scale_until", "shift", "flip", "flip_vertical", "balance"),
    *("ignore_iou", "anchor_iou"),
)
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(_SHARES, (0, 1)),
    **dict.fromkeys(("rate", "thaw_rate", "pretrained_rate"), (1e-9, 10)),
    **dict.fromkeys(("batch", "accumulate"), (1, 4096)),
    "momentum": (0.01, 0.9999), "decay": (0, 10), "colour": (0, 4), "scale": (0, 2),
    "rotate": (0, 180), "shear": (0, 45), "start_small": (0.1, 1), "width": (0.01, 4),
}  # fmt: skip
_COUNTS = {"epochs": 1, "threads": 1, "patience": 1, "plateau": 1, "validate_every": 0}
_PARSERS: dict[str, Any] = {
    "seed": units.check_seed,
    "time": units.parse_duration,
    "checkpoint_every": units.parse_duration,
    "size": units.parse_size,
    "cache": units.parse_bytes,
    "gains": units.parse_gains,
    "steps": units.parse_shares,
    "multi_scale": lambda text: units.parse_range(text, "--multi-scale", 0.1, 4),
}


@dataclass(frozen=True)
class Config:
    named_model: str | None
    run: TrainOptions
    shape: ModelOptions
    recipe: RecipeOptions
    augment: AugmentOptions
    record: RecordOptions
    machine: MachineOptions
    reading: ReadOptions

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From options by name, with `model` among them. Those of a `config` file come second."""
        given = {name: typed(name, value) for name, value in options.items() if value is not None}
        stored = read_config(given["config"]) if "config" in given else {}
        if given.keys() & {"time", "epochs"}:  # either replaces the file's length
            stored = {
                name: value for name, value in stored.items() if name not in ("time", "epochs")
            }
        given = stored | given
        if given.keys() >= {"time", "epochs"}:
            raise OnelookError("Give --time or --epochs, not both.")
        if given.get("rectangular") and given.setdefault("resize", "rectangle") != "rectangle":
            raise OnelookError("--rectangular keeps the pictures' shapes. Leave out --resize.")
        if given.get("validate_every") == 0 and (
            "patience" in given or given.get("schedule") == "plateau"
        ):
            raise OnelookError(
                "--patience and a plateau need validations. Leave out --validate-every 0."
            )
        if given.get("mosaic") == 0 and "mosaic_until" in given:
            raise OnelookError("--mosaic-until does nothing with --mosaic 0. Leave it out.")
        groups = {
            group: kind(**{f.name: given[f.name] for f in fields(kind) if f.name in given})
            for group, kind in _GROUPS.items()
        }
        return cls(given.get("model"), **groups)

    @property
    def model(self) -> str:
        return self.named_model or DEFAULT_MODEL

    def resuming(self, saved: Mapping[str, Any]) -> Self:
        """That of a run which began with `saved`. Only the computer and its paths may differ."""
        given = {k: v for k, v in self.saved().items() if k != "model" or self.named_model}
        for name, value in given.items():
            was, parse = saved.get(name, _DEFAULTS.get(name)), _PARSERS.get(name, str)
            moved = name in _PATHS and was is not None and os.path.exists(str(value))
            if not (name in _FREE or moved or (was is not None and parse(was) == parse(value))):
                raise OnelookError(
                    f"--{name.replace('_', '-')} is {value}, but the run began "
                    f"{'without it' if was is None else f'with {was}'}, and goes on as it began. "
                    "Leave it out, or start a new run by giving -m this one's folder."
                )
        return self.of({**saved, **given})

    def saved(self) -> dict[str, Any]:
        """The options that were given, as plain values."""
        given = {k: v for group in _GROUPS for k, v in getattr(self, group).given.items()}
        plain = {k: os.fspath(v) if isinstance(v, Path) else v for k, v in given.items()}
        return {"model": self.model} | {k: v for k, v in plain.items() if k not in _OF_ONE_CALL}

    def text(self) -> str:
        return yaml.safe_dump(
            {"version": VERSION, **self.saved()}, allow_unicode=True, sort_keys=False
        )


_GROUPS: dict[str, Any] = {f.name: f.type for f in fields(Config) if f.name != "named_model"}
_TYPES = {"model": str} | {f.name: f.type for kind in _GROUPS.values() for f in fields(kind)}
_DEFAULTS = {f.name: f.default for kind in _GROUPS.values() for f in fields(kind)}
_FREE = (*(f.name for f in fields(MachineOptions)), "images", "checkpoint_every")
_PATHS = (
    "model",
    "weights",
    "names",
    "backbone_weights",
    "anchors",
    "tree",
    "classification",
    "classes",
)


def read_config(path: Path) -> dict[str, Any]:
    return parse_config(read_small_text(path.expanduser()), path)


def parse_config(text: str, source: object) -> dict[str, Any]:
    try:
        stored = parse_yaml(text) or {}
        options = {name.replace("-", "_"): value for name, value in stored.items()}
        check_version(int(options.pop("version", VERSION)), VERSION, source)
        return {k: typed(k, v) for k, v in options.items() if v not in ("", "null", "~")}
    except (AttributeError, TypeError, ValueError) as error:
        raise OnelookError(f"{source} is not lines of `option: value`. {error}") from error
    except OnelookError as error:
        raise OnelookError(f"{source}: {error}") from error


def typed(name: str, value: Any) -> Any:
    """The value as its option's type, checked."""
    if name not in _TYPES:
        raise unknown("option", name, _TYPES)
    flag = f"--{name.replace('_', '-')}"
    if name == "classes" and isinstance(value, list | tuple):  # a name may hold a comma
        return [_text(item, ",", 0) for item in value]
    if name in ("time", "checkpoint_every") and isinstance(value, int | float):
        value = f"{value}s"
    text = _text(value, "x" if name == "size" else ",")
    try:
        value = cyclopts.convert(_TYPES[name], [text])
    except cyclopts.CycloptsError as error:
        raise OnelookError(
            f"{flag} cannot be {text[:60]!r}. See `onelook train --help`."
        ) from error
    if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
        raise OnelookError(f"{flag} is {value}. Give {_RANGES[name][0]:g} to {_RANGES[name][1]:g}.")
    if name in _COUNTS and value < _COUNTS[name]:
        raise OnelookError(f"{flag} is {value}. Give {_COUNTS[name]} or more.")
    _PARSERS.get(name, str)(value)
    return value


def _text(value: Any, between: str, depth: int = 2) -> str:
    """As a flag has it. A list of pairs at most."""
    if isinstance(value, str | int | float | os.PathLike) or not hasattr(value, "__len__"):
        return str(value)
    if not depth or len(value) > 1000:
        raise OnelookError("A list among the options is nested too deeply, or is too long.")
    if isinstance(value, Mapping):
        return ",".join(f"{key}={_text(item, ',', 0)}" for key, item in value.items())
    return between.join(_text(item, between, depth - 1) for item in value)
