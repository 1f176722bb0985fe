"""Sprites and backgrounds, each given to one split so that no score is earned by memory."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from onelook.core.errors import DataError, PictureError
from onelook.core.parallel import ordered_map
from onelook.core.units import check_seed, count
from onelook.data.copies import fingerprint, fingerprint_file, group_copies
from onelook.data.synth.scene import trimmed
from onelook.media.pictures import attempt, read_picture, read_rgba
from onelook.media.sources import find_pictures

_SAME_SPRITE = 0.995  # sprites of a class are meant to look alike, so only true copies are joined


@dataclass
class Stock:
    """What the pictures of one split are made from."""

    backgrounds: list[Path] = field(default_factory=list)
    sprites: dict[str, list[Path]] = field(default_factory=dict)  # by class


def load_sprite(file: Path, largest: int) -> Image.Image:
    sprite = trimmed(read_rgba(file))
    if sprite is None:
        raise PictureError(file, "it is wholly transparent")
    sprite.thumbnail((largest, largest))
    return sprite


def share_out(
    sprites: Path, backgrounds: Path, shares: Mapping[str, float], seed: int, notes: list[str]
) -> dict[str, Stock]:
    """A stock for each split. Each subfolder of `sprites` is a class, as is the folder itself."""
    rng = np.random.default_rng(check_seed(seed))
    stocks = {split: Stock() for split in shares}
    files, prints = _readable(find_pictures([backgrounds]), fingerprint_file, notes)
    for split, dealt in _deal(files, group_copies(prints), shares, rng).items():
        stocks[split].backgrounds = dealt

    by_class = defaultdict(list)
    for file in find_pictures([sprites]):
        steps = file.relative_to(sprites).parts if sprites.is_dir() else ()
        by_class[steps[0] if len(steps) > 1 else file.resolve().parent.name].append(file)
    for name in sorted(by_class):
        files, prints = _readable(by_class[name], _sprite_print, notes)
        dealt_out = _deal(files, group_copies(prints, _SAME_SPRITE), shares, rng)
        for split, dealt in dealt_out.items():
            stocks[split].sprites[name] = dealt
        if lacking := [split for split in shares if split not in dealt_out]:
            notes.append(f"{name} has too few different sprites to be in {' or '.join(lacking)}.")

    for split, stock in stocks.items():
        if not stock.backgrounds or not stock.sprites:
            what = "sprites of a class" if stock.backgrounds else "backgrounds"
            raise DataError(
                f"Splits share no sprite and no background, so {count(len(shares), 'split')} need "
                f"at least as many different {what}, and none is left for {split}. "
                "Add more, or give --val 0 --test 0."
            )
    return stocks


def _sprite_print(file: Path) -> np.ndarray:
    return fingerprint(read_picture(load_sprite(file, 128)).pixels)


def _readable(
    files: Sequence[Path], measure: Callable[[Path], np.ndarray], notes: list[str]
) -> tuple[list[Path], list[np.ndarray]]:
    prints = {}
    for file, outcome in zip(files, ordered_map(partial(attempt, measure), files), strict=True):
        if isinstance(outcome, PictureError):
            notes.append(f"Skipped {outcome}.")
        else:
            prints[file] = outcome
    return list(prints), list(prints.values())


def _deal(
    files: Sequence[Path], groups: np.ndarray, shares: Mapping[str, float], rng: np.random.Generator
) -> dict[str, list[Path]]:
    """Each group of copies goes to the split that is furthest below its share, train first."""
    members = defaultdict(list)
    for file, group in zip(files, groups.tolist(), strict=True):
        members[group].append(file)
    dealt: dict[str, list[Path]] = {}
    for group in rng.permutation(list(members)).tolist():
        split = min(shares, key=lambda name: len(dealt.get(name, ())) / shares[name])
        dealt.setdefault(split, []).extend(members[group])
    return dealt
