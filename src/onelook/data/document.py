"""A text file of a dataset, parsed at most once however many formats look at it."""

import json
import os
from functools import cached_property
from typing import Any

import yaml
from lxml import etree

from onelook.core.errors import DataError
from onelook.core.files import PathLike, read_text
from onelook.data.folder import Entry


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
            return read_text(self.entry.path, self._encoding)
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
            return json.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise DataError(f"not valid JSON ({error}); mend it or export it again") from error

    @cached_property
    def yaml(self) -> Any:
        try:
            # Everything stays text: otherwise a class named `no` or `01` would change.
            return yaml.load(self.text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise DataError(f"not valid YAML ({' '.join(str(error).split())})") from error
