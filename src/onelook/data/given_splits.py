"""The splits that a dataset declares, in lists of pictures, `data.yaml` or Darknet's `.data`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from onelook.core.errors import DataError
from onelook.data.dataset import SPLIT_SPELLINGS, SPLITS
from onelook.data.document import Document
from onelook.data.folder import Entry, Folder
from onelook.data.names import DEEPEST, split_in, split_of_folder
from onelook.data.problems import Problem

CONFIG_SUFFIXES = (".yaml", ".yml", ".data")
NO_SPLIT = "no split has it, so it is not trained on; add it to one, or split anew"
_TRAINVAL = re.compile(r"(\d+_)?train_?val", re.I)


class Membership:
    """Gathers what every file says of each picture's split, then settles it."""

    def __init__(self, folder: Folder, problems: list[Problem]) -> None:
        self.listed: set[Entry] = set()  # pictures that a list names one by one
        self._folder = folder
        self._problems = problems
        self._claims: dict[str, set[Entry]] = defaultdict(set)

    def claim(self, picture: Entry, split: str | None) -> None:
        if split:
            self._claims[split].add(picture)

    def read(self, configs: Sequence[Document], lists: Sequence[Document]) -> None:
        """Follow the configuration files; for a split that they lack, the lists' own names."""
        for config in configs:
            for split, target in _targets(config):
                document = _closest(target, config.entry.folder, lists)
                if document:
                    self._read_list(document, split)
                else:
                    self._read_folder(target, config.entry.folder, split)
        configured = set(self._claims)
        for document in lists:
            named = _split_of_list(document)
            if named and named not in configured:
                self._read_list(document, named)

    def settle(self, pictures: Sequence[Entry]) -> dict[Entry, str | None]:
        """One split, or none, for each picture."""
        claimed = set().union(*self._claims.values())
        splits = {p: None if p in claimed else split_of_folder(p.folder) for p in pictures}
        if not claimed and set(splits.values()) == {"train", None}:
            return dict.fromkeys(pictures)  # `train` beside `bus` and `car` is no split
        for picture in self._claims["trainval"] & splits.keys():
            splits[picture] = "train"
        taken: set[Entry] = set()
        for split in SPLITS:
            members = self._claims[split] & splits.keys()
            shared = members & taken
            # A shared picture is held out, unless that would empty the split that it leaves.
            emptied = {splits[p] for p in shared}
            emptied -= {splits[p] for p in taken - members} if shared else set()
            for picture in sorted(shared):
                earlier = splits[picture]
                used = earlier if earlier in emptied else split
                detail = f"it is listed in both {earlier} and {split}, and used only in {used}"
                self._problems.append(Problem(picture.relative, "two-splits", "noted", detail))
                splits[picture] = used
            splits.update(dict.fromkeys(members - shared, split))
            taken |= members
        if "train" in splits.values():
            strays = (picture.relative for picture in pictures if splits[picture] is None)
            self._problems += [Problem(name, "no-split", "noted", NO_SPLIT) for name in strays]
        return splits

    def _read_list(self, document: Document, split: str) -> None:
        near = re.sub(r"(?i)(^|/)imagesets(/.*)?$", "", document.entry.folder)
        file, lost = document.entry.relative, []
        for number, line in document.lines:
            try:
                picture = self._folder.find(line.strip('"'), near, split)
                if picture is None:
                    raise DataError(f"no picture is named {line[:200]!r}")
            except DataError as error:
                lost.append(Problem(file, "listed-not-found", "skipped", str(error), number))
            else:
                self.listed.add(picture)
                self.claim(picture, split)
        # A file that names no picture at all is likely no list, as `train_log.txt`.
        self._problems += lost if len(lost) < len(document.lines) else lost[:1]

    def _read_folder(self, target: str, near: str, split: str) -> None:
        homes = {picture.folder for picture in self._folder.pictures}
        for tail in _tails(target, near):
            inside = {home for home in homes if f"{home.lower()}/".startswith(f"{tail}/")}
            if inside:
                self._claims[split].update(p for p in self._folder.pictures if p.folder in inside)
                return


def _split_of_list(document: Document) -> str | None:
    stem, folder = document.stem, document.entry.folder.lower()
    if "imagesets" in folder:
        # Beside VOC's main lists lie those for one class, and for segmentation and layout.
        if folder.endswith(("segmentation", "layout", "action")):
            return None
        return "trainval" if _TRAINVAL.fullmatch(stem) else SPLIT_SPELLINGS.get(stem.lower())
    return "trainval" if _TRAINVAL.fullmatch(stem) else split_in(stem)


def _targets(config: Document) -> Iterator[tuple[str, str]]:
    """Each split that a configuration file names, with a folder or list that holds it."""
    targets = {
        SPLIT_SPELLINGS[key]: value if isinstance(value, list) else [value]
        for key, value in config.settings.items()
        if key in SPLIT_SPELLINGS
    }
    for split, places in targets.items():
        # Trainers demand keys that a dataset may lack, so people repeat one: `val: images/test`.
        # A repeated target is no split of its own, and goes by its name.
        repeated = list(targets.values()).count(places) > 1
        for target in places:
            if isinstance(target, str) and (not repeated or split_of_folder(target) == split):
                yield split, target


def _tails(target: str, near: str) -> Iterator[str]:
    """What a path from another computer may be in this dataset, the likeliest first."""
    steps = [step for step in re.split(r"[\\/]", target.lower()) if step not in ("", ".", "..")]
    for start in range(len(steps))[-DEEPEST:]:
        tail = "/".join(steps[start:])
        if near:
            yield f"{near.lower()}/{tail}"
        yield tail


def _closest(target: str, near: str, lists: Sequence[Document]) -> Document | None:
    by_path = {document.entry.relative.lower(): document for document in lists}
    return next((by_path[tail] for tail in _tails(target, near) if tail in by_path), None)
