"""Durations, sizes and counts, as users write and read them."""

import re

from onelook.core.boxes import Size
from onelook.core.errors import OnelookError

_SECONDS = {"h": 3600, "m": 60, "min": 60, "s": 1}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(h|min|m|s)\s*"
_DECIMAL = r"(?:\d*\.)?\d+"
SIDES = range(32, 4097)  # a network input's width or height, pixels


def parse_duration(value: str | float) -> float:
    """Seconds, from a number of them or from text such as `90s`, `3m` or `1h30m`."""
    if isinstance(value, str):
        text = value.strip().lower()
        parts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    else:
        seconds = value
    if not 0 < seconds < float("inf"):
        raise OnelookError(f"{value!r} is not a time. Give it with a unit: 90s, 3m or 1h30m.")
    return float(seconds)


def parse_size(value: int | str | Size) -> Size:
    """Width and height, from `320`, `"416x320"` or a pair."""
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    match = re.fullmatch(r"(\d{1,9})(?:[x×](\d{1,9}))?", text.strip().lower())
    size = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if size[0] not in SIDES or size[1] not in SIDES:
        raise OnelookError(
            f"{value!r} is not an input size. Give N or WxH, "
            f"from {SIDES[0]} to {SIDES[-1]} pixels a side: 320 or 416x320."
        )
    return size


def parse_range(value: str | float, option: str, least: float, most: float) -> tuple[float, float]:
    """Both ends, from `3` or `1-4`."""
    match = re.fullmatch(f"({_DECIMAL})(?:-({_DECIMAL}))?", str(value).replace(" ", ""))
    if not match or not least <= float(match[1]) <= float(match[2] or match[1]) <= most:
        raise OnelookError(
            f"{option} is {value}. Give a number or LOW-HIGH, from {least} to {most}."
        )
    return float(match[1]), float(match[2] or match[1])


def parse_bytes(text: str) -> int:
    """From `500MB`, `1.5GB` or `0`."""
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([kmg])i?b?|0", text.strip().lower())):
        raise OnelookError(f"{text!r} is not an amount of memory. Give it as 500MB, 2GB or 0.")
    return round(float(match[1]) * 1024 ** " kmg".index(match[2])) if match[1] else 0


def parse_gains(text: str) -> dict[str, float]:
    """From `box=2,class=0.5`."""
    matches = [
        re.fullmatch(rf"(\w+)=({_DECIMAL})", "".join(part.split()))
        for part in text.split(",")
        if part
    ]
    if not all(matches):
        raise OnelookError(f"--gains is {text}. Give terms and factors, such as box=2,class=0.5.")
    return {match[1]: float(match[2]) for match in matches if match}


def parse_shares(text: str) -> list[float]:
    """From `0.8,0.9`."""
    if not re.fullmatch(r"0?\.\d+(, ?0?\.\d+)*", text):
        raise OnelookError(f"--steps is {text}. Give shares of the run, such as 0.8,0.9.")
    return [float(part) for part in text.split(",")]


def check_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise OnelookError(f"--seed is {seed}. Give a whole number from 0.")
    return seed


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def count(number: int, noun: str) -> str:
    """`1 box`, `4,888 boxes`."""
    ending = "" if number == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{number:,} {noun}{ending}"
