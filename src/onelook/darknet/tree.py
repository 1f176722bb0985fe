"""YOLO9000's WordTree: classes that are kinds of other classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from onelook.core.errors import ModelError
from onelook.core.reading import read_small_text
from onelook.data.names import tidy

MOST_NODES, MOST_DEPTH = 100_000, 64


@dataclass(frozen=True)
class Tree:
    """Parents come before their children, and siblings stand together."""

    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for a root

    def text(self) -> str:
        """As Darknet's `.tree`, whose names cannot hold spaces."""
        words = ("_".join(name.split()) for name in self.names)
        return "".join(f"{w} {parent}\n" for w, parent in zip(words, self.parents, strict=True))


def depths(parents: Sequence[int]) -> list[int]:
    """1 for a root."""
    found: list[int] = []
    for parent in parents:
        found.append(1 if parent < 0 else found[parent] + 1)
    return found


def read_tree(path: Path) -> Tree:
    """Darknet's `name parent` lines if the file ends in `.tree`, else paths like `animal/dog`."""
    lines = [
        (n, s.strip()) for n, s in enumerate(read_small_text(path).splitlines(), 1) if s.strip()
    ]
    tree = _numbered(lines, path) if path.suffix.lower() == ".tree" else _paths(lines)
    if not 0 < len(tree.names) <= MOST_NODES or max(depths(tree.parents)) > MOST_DEPTH:
        raise ModelError(
            f"{path} must hold from 1 to {MOST_NODES:,} classes, at most {MOST_DEPTH} deep."
        )
    return tree


def _numbered(lines: list[tuple[int, str]], path: Path) -> Tree:
    names, parents = [], []
    for node, (number, line) in enumerate(lines):
        *name, parent = line.rsplit(maxsplit=1)
        if not name or not re.fullmatch(r"-1|[0-9]{1,9}", parent) or int(parent) >= node:
            raise ModelError(
                f"{path}, line {number}: write a name and its parent's place among the lines "
                "before, counting from 0, or -1 for a root."
            )
        names.append(tidy(name[0]))
        parents.append(int(parent))
    met = set()
    for parent_node, group in groupby(range(len(parents)), parents.__getitem__):
        if parent_node in met:  # Darknet would take them for two groups, each with a softmax
            raise ModelError(
                f"{path}, line {lines[next(group)][0]}: the children of one parent must stand "
                "together. Or write paths such as animal/dog, in any order, in a .txt file."
            )
        met.add(parent_node)
    return Tree(tuple(names), tuple(parents))


def _paths(lines: list[tuple[int, str]]) -> Tree:
    root: dict[str, dict] = {}
    for _, line in lines:
        node = root
        for name in filter(None, map(tidy, re.split(r"[/\\]", line, maxsplit=MOST_DEPTH))):
            node = node.setdefault(name, {})
    queue = [(name, -1, children) for name, children in root.items()]
    for index, (_, _, children) in enumerate(queue):  # breadth first, so it grows as we go
        queue += [(name, index, below) for name, below in children.items()]
    return Tree(tuple(name for name, _, _ in queue), tuple(parent for _, parent, _ in queue))
