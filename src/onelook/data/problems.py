"""The account of a dataset: what was repaired, dropped or skipped, where and why."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from onelook.core.units import count

# Boxes are repaired or dropped, files and pictures are skipped, and doubts are noted.
Action = Literal["repaired", "dropped", "skipped", "noted"]


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    kind: str  # a short, stable name such as "zero-area"
    action: Action
    detail: str  # the cause and, where there is one, the remedy
    line: int | None = None
    boxes: int = 0  # how many boxes were repaired or lost

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.detail}"


def by_kind(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Like with like, losses first and then the commonest."""
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.kind, problem.action].append(problem)
    return sorted(groups.values(), key=lambda g: (g[0].action in ("repaired", "noted"), -len(g)))


def summarise(problems: Iterable[Problem]) -> list[str]:
    """A line for each kind of problem, with its first case."""
    return [
        f"  {group[0].action} ({group[0].kind}, {count(len(group), 'case')}): {group[0]}"
        for group in by_kind(problems)
    ]
