"""Saving drawn results, without touching an input or an earlier result."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from onelook.core.errors import OnelookError
from onelook.core.files import numbered, write_atomic
from onelook.core.parallel import ordered_map
from onelook.inference.detector import Prediction
from onelook.media.draw import draw
from onelook.media.pictures import encode
from onelook.media.sources import mark_as_results


class DrawnResults:
    """A folder of drawn pictures that mirrors the subfolders of the sources."""

    def __init__(self, folder: Path, sources: Sequence[Path]) -> None:
        if folder.exists() and not folder.is_dir():
            raise OnelookError(f"{folder} is a file. Give --out a folder.")
        self.folder = folder
        self.renamed = 0  # results that took a numbered name, as their own was in use
        self._taken: set[str] = set()
        parents = {Path(os.path.abspath(source)).parent.parts for source in sources}
        self._shared = len(os.path.commonprefix(list(parents)))  # noqa: RUF071 (of parts, not text)
        if not folder.exists() or not any(folder.iterdir()):
            mark_as_results(folder)

    def save(self, predictions: Iterable[Prediction]) -> Iterator[Prediction]:
        """The same predictions, each passed on once it is drawn and saved."""
        return ordered_map(_save, ((p, self._place(Path(str(p.source)))) for p in predictions))

    def _place(self, source: Path) -> Path:
        """Reserve a name for the source's result."""
        steps = Path(os.path.abspath(source)).parts[max(self._shared, 1) :]
        suffix = source.suffix if source.suffix.lower() in (".png", ".jpg", ".jpeg") else ".jpg"
        names = enumerate(numbered(self.folder.joinpath(*steps[:-1], source.stem), suffix))
        tries, path = next((i, p) for i, p in names if self._is_free(p))
        self._taken.add(str(path).lower())
        self.renamed += tries > 0
        return path

    def _is_free(self, path: Path) -> bool:
        return str(path).lower() not in self._taken and not os.path.lexists(path)


def _save(placed: tuple[Prediction, Path]) -> Prediction:
    prediction, path = placed
    write_atomic(path, encode(draw(prediction.source, prediction.detections), path.suffix.lower()))
    return prediction
