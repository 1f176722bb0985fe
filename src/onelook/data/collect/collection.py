"""A folder of collected pictures, with `collection.jsonl` to say where each came from."""

import io
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from onelook.core.errors import OnelookError, PictureError, check_version
from onelook.core.files import ESCAPED, fresh_folder, sha256, write_atomic
from onelook.core.parallel import ordered_map
from onelook.core.reading import parse_json
from onelook.data.collect.sources import Candidate
from onelook.data.collect.web import DownloadError
from onelook.data.copies import Seen, thumbnail
from onelook.media.pictures import attempt

VERSION = 1
RECORD = "collection.jsonl"
_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic", "TIFF": ".tif"}
_WORKERS = 4  # few, to be gentle with servers


class _Fetched(NamedTuple):
    data: bytes
    suffix: str
    thumbnail: np.ndarray


class Collection:
    """Opening a folder that already holds a collection continues it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._record = folder, folder / RECORD
        if not self._record.exists():
            write_atomic(fresh_folder(folder, "") / RECORD, json.dumps({"version": VERSION}) + "\n")
        entries = self._read()
        # A failed download is tried again. A picture that the user deleted is not.
        self._done = {(e["source"], e["stamp"]) for e in entries if e["outcome"] != "failed"}
        files = [e["file"] for e in entries if "file" in e and (folder / e["file"]).is_file()]
        self.size = len(files)
        self._seen = Seen()
        thumbnails = ordered_map(partial(attempt, thumbnail), (folder / file for file in files))
        for file, small in zip(files, thumbnails, strict=True):
            if not isinstance(small, PictureError):
                self._seen.add(file, small)

    def gather(
        self,
        candidates: Iterable[Candidate],
        limit: int | None,
        licence: str | None,
        listen: Callable[[dict[str, Any]], None],
    ) -> None:
        """Add candidates until the collection has `limit` pictures.

        `licence` is recorded for those that state none, and `listen` hears each new entry.
        """
        if limit is not None and self.size >= limit:
            return
        new = (c for c in candidates if (c.source, c.stamp) not in self._done)
        for candidate, fetched in ordered_map(_fetch, new, _WORKERS):
            if (candidate.source, candidate.stamp) in self._done:  # listed twice
                continue
            entry = {"source": candidate.source, **self._keep(candidate, fetched)}
            entry |= {"licence": licence, **candidate.credit, "stamp": candidate.stamp}
            with self._record.open("a", encoding="utf-8", errors=ESCAPED) as file:
                file.write(json.dumps(entry, ensure_ascii=False) + "\n")
            self._done.add((candidate.source, candidate.stamp))
            listen(entry)
            if self.size == limit:
                return

    def _keep(self, candidate: Candidate, fetched: _Fetched | dict[str, str]) -> dict[str, Any]:
        if isinstance(fetched, dict):
            return fetched
        if original := self._seen.find(fetched.thumbnail):
            return {"outcome": "duplicate", "reason": f"it is the same picture as {original}"}
        # Named by content too, so that a name is never in use by another picture.
        stem = re.sub(r"[^\w-]+", "_", candidate.stem)[:50].strip("_-") or "picture"
        name = f"{stem}-{sha256(fetched.data)[:10]}{fetched.suffix}"
        write_atomic(self._folder / name, fetched.data)
        self._seen.add(name, fetched.thumbnail)
        self.size += 1
        return {"outcome": "kept", "file": name}

    def _read(self) -> list[dict[str, Any]]:
        *lines, unfinished = self._record.read_bytes().split(b"\n")
        try:
            head, *entries = (parse_json(line) for line in lines if line.strip())
            check_version(head.get("version"), VERSION, self._record)
        except (ValueError, AttributeError) as error:
            raise OnelookError(f"{self._record} is damaged ({error}). Give a new --out.") from error
        if unfinished:
            write_atomic(self._record, b"\n".join([*lines, b""]))
        return entries


def _fetch(candidate: Candidate) -> tuple[Candidate, _Fetched | dict[str, str]]:
    try:
        data = candidate.fetch()
        small = thumbnail(data)
    except (DownloadError, OSError) as error:
        return candidate, {"outcome": "failed", "reason": str(error)}
    except PictureError as error:
        return candidate, {"outcome": "unreadable", "reason": error.reason.partition(";")[0]}
    kind = str(Image.open(io.BytesIO(data)).format)
    return candidate, _Fetched(data, _SUFFIXES.get(kind, f".{kind.lower()}"), small)
