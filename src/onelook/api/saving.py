"""A folder of results, in which no input and no earlier result is touched."""

import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from onelook.core.errors import OnelookError
from onelook.core.files import numbered, walk, write_atomic
from onelook.inference.detector import Prediction
from onelook.media.draw import draw
from onelook.media.pictures import Picture, encode, is_picture
from onelook.media.sources import is_camera, is_live, is_video, mark_as_results


class ResultsFolder:
    """Its files mirror the subfolders of the sources. Safe to share between threads."""

    def __init__(self, folder: Path, sources: Sequence[str]) -> None:
        if folder.exists() and not folder.is_dir():
            raise OnelookError(f"{folder} is a file. Give --out a folder.")
        self.folder = folder
        self.renamed = 0  # results that took a numbered name, as their own was in use
        self._taken: set[str] = set()
        self._lock = threading.Lock()
        parents = {Path(os.path.abspath(s)).parent.parts for s in sources if not is_live(s)}
        self._shared = len(os.path.commonprefix(list(parents)))  # noqa: RUF071 (of parts, not text)
        # A folder that has pictures of its own may be wanted as a source again.
        if not any(is_picture(n) or is_video(n) for _, names in walk(folder) for n in names):
            mark_as_results(folder)

    def mirrored(self, source: object) -> Path:
        """The source's path below the folder that all sources share."""
        if is_live(text := str(source)):
            return Path(f"camera-{text}.mp4" if is_camera(text) else "stream.mp4")
        return Path(*Path(os.path.abspath(text)).parts[max(self._shared, 1) :])

    def reserve(self, stem: Path | str, suffix: str = "") -> Path:
        """A path that is not in use, and that nobody else will be given, whatever its case."""
        with self._lock:
            names = enumerate(numbered(self.folder / stem, suffix))
            tries, path = next(
                (i, p)
                for i, p in names
                if str(p).lower() not in self._taken and not os.path.lexists(p)
            )
            self._taken.add(str(path).lower())
            self.renamed += tries > 0
            return path

    def for_picture(self, source: object) -> Path:
        """Where its drawn copy goes."""
        path = self.mirrored(source)
        known = path.suffix.lower() in (".png", ".jpg", ".jpeg")
        return self.reserve(path.with_suffix(""), path.suffix if known else ".jpg")

    def save_drawn(self, predictions: Iterable[Prediction]) -> None:
        for found in predictions:
            save_drawn(self.for_picture(found.source), found, Picture(found.pixels, found.size))


def save_drawn(path: Path, found: Prediction, picture: Picture) -> None:
    write_atomic(path, encode(draw(picture, found.detections), path.suffix.lower()))
