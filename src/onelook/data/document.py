"""A text file of a dataset, parsed at most once however many formats look at it."""

import os
from functools import cached_property
from typing import Any

from lxml import etree

from onelook.core.errors import DataError
from onelook.core.files import PathLike
from onelook.core.reading import MB, parse_json, parse_yaml, read_text
from onelook.data.folder import Entry

_MOST_BYTES, _MOST_JSON = 256 * MB, 1024 * MB  # COCO's own largest file has 450 MB


class Document:
    """Each view raises `DataError` if the file cannot be read that way."""

    def __init__(self, entry: Entry, encoding: str | None = None) -> None:
        self.entry = entry
        self.stem, dot, suffix = entry.name.rpartition(".")
        self.suffix = dot + suffix.lower()
        self._encoding = encoding

    @classmethod
    def at(cls, file: PathLike, encoding: str | None = None) -> "Document":
        """A file that the user named, rather than one found in a dataset."""
        return cls(Entry(os.fspath(file), "", os.path.basename(file)), encoding)

    @cached_property
    def text(self) -> str:
        try:
            most = _MOST_JSON if self.suffix == ".json" else _MOST_BYTES
            return read_text(self.entry.path, self._encoding, most)
        except OSError as error:
            raise DataError(f"cannot be read ({error.strerror})") from error

    @cached_property
    def lines(self) -> list[tuple[int, str]]:
        """The lines that hold something, stripped, each with its number."""
        return [pair for pair in enumerate(map(str.strip, self.text.splitlines()), 1) if pair[1]]

    @cached_property
    def xml(self) -> Any:
        # The text is decoded already, and its declared encoding is often wrong.
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True)
        try:
            return etree.fromstring(self.text.lstrip().encode(), parser)
        except etree.XMLSyntaxError as error:
            raise DataError(f"not valid XML ({error.msg}); mend it or save it again") from error

    @cached_property
    def json(self) -> Any:
        try:
            return parse_json(self.text)
        except ValueError as error:
            raise DataError(f"not valid JSON ({error}); mend it or export it again") from error

    @cached_property
    def yaml(self) -> Any:
        try:
            return parse_yaml(self.text)
        except ValueError as error:
            raise DataError(f"not usable as YAML ({error})") from error

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The keys of a YAML file, or of Darknet's `.data`."""
        if self.suffix != ".data":
            return self.yaml if isinstance(self.yaml, dict) else {}
        pairs = (line.partition("=") for _, line in self.lines)
        return {key.strip(): value.strip() for key, _, value in pairs}
