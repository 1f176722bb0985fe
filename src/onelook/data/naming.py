"""Which class each box is of, and the order of the classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from onelook.core.errors import OnelookError
from onelook.data.class_lists import ClassList, nearest
from onelook.data.folder import Folder
from onelook.data.names import place, tidy
from onelook.data.problems import Problem


class IdNames(NamedTuple):
    names: Sequence[str] | None  # None where the dataset has no class list
    source: str


class Naming:
    def __init__(
        self,
        folder: Folder,
        lists: Sequence[ClassList],
        wanted: Sequence[str] | None,
        problems: list[Problem],
    ) -> None:
        self.wanted = None if wanted is None else dict.fromkeys(wanted)
        self.class_ids: dict[str, int] = {}
        self.ids_in = cache(self._ids_in)
        self._folder, self._lists, self._problems = folder, lists, problems
        self._declared: dict[str, None] = {}  # in order
        self._numbered = False  # some ids had no list to name them

    def declare(self, classes: Iterable[str], ids: Mapping[str, int]) -> None:
        """Take in the classes that a label file lists. The first to give an id wins."""
        self._declared.update(dict.fromkeys(map(tidy, classes)))
        self.class_ids = {tidy(name): id_ for name, id_ in ids.items()} | self.class_ids

    def classes(self, uses: Counter[str], files: Mapping[str, str]) -> tuple[str, ...]:
        """The user's list; else those declared, in their order, and then the others sorted.

        `uses` counts the boxes of each name, and `files` has a file for each.
        """
        self._note_typos(uses, files)
        if self.wanted:
            for name in (name for name in self.wanted if name not in uses):
                self._note("--classes", "unused-class", f"no box is of {name!r}")
            return tuple(self.wanted)
        # labelImg's default list lies beside many labels that use none of it.
        fitting = [item for item in nearest(self._lists, "") if uses.keys() <= set(item.names)]
        if fitting and not self._declared:
            return tuple(dict.fromkeys(min(fitting, key=lambda item: len(item.names)).names))
        if self._numbered and all(map(str.isdecimal, uses)):
            return tuple(map(str, range(max(map(int, uses), default=-1) + 1)))
        return (*self._declared, *sorted(uses.keys() - self._declared.keys()))

    def _ids_in(self, folder: str) -> IdNames:
        """The names of the class ids that the label files in this folder use."""
        found, given = nearest(self._lists, folder), list(self.wanted or ())
        used = max(found, key=lambda item: len(item.names), default=None)
        rival = next((item for item in found if used and not _begins(used.names, item.names)), None)
        # A list that labelImg cut short is the start of the one that the user gives.
        if given and (not used or rival or _begins(given, used.names)):
            return IdNames(given, "--classes")
        if not used:
            self._numbered = True
            detail = "no classes.txt or data.yaml names the class ids; add one, or give --classes"
            self._note(folder or ".", "no-class-list", detail)
            return IdNames(None, "a class list")
        if rival:
            raise OnelookError(
                f"{self._folder.root}: {used.entry.relative} and {rival.entry.relative} name the "
                "class ids differently. Give the right one as --classes."
            )
        self._note_doubts(used, folder)
        self.declare(used.names, {})
        return IdNames(used.names, used.entry.relative)

    def _note_doubts(self, used: ClassList, folder: str) -> None:
        theirs, ours, name = place(used.entry.folder), place(folder), used.entry.relative
        if self._folder.has_place(theirs) and ours[: len(theirs)] != theirs:
            detail = f"it has no class list, so that of other pictures is used: {name}"
            self._note(folder or ".", "no-class-list", detail)
        for other in (other for other in self._lists if not _begins(used.names, other.names)):
            detail = f"its classes differ from {name}, which is nearer the labels"
            self._note(other.entry.relative, "two-class-lists", detail)

    def _note_typos(self, uses: Counter[str], files: Mapping[str, str]) -> None:
        spellings = defaultdict(list)
        for name in sorted(uses):
            spellings[re.sub(r"[\s_-]", "", name.casefold())].append(name)
        for names in (names for names in spellings.values() if len(names) > 1):
            detail = f"{' and '.join(map(repr, names))} are separate classes, but likely a typo"
            self._note(files[min(names, key=uses.__getitem__)], "class-typo", detail)

    def _note(self, file: str, kind: str, detail: str) -> None:
        self._problems.append(Problem(file, kind, "noted", detail))


def _begins(names: Sequence[str], start: Sequence[str]) -> bool:
    return list(names[: len(start)]) == list(start)
