"""Adding a class to a folder's lists. It only ever goes at the end, so no id changes meaning."""

import io
from collections.abc import Sequence

from onelook.data.document import Document


def with_classes(document: Document, known: int, new: Sequence[str]) -> str:
    """The text of a list of `known` names, followed by the new ones."""
    if document.suffix not in (".yaml", ".yml"):
        return "".join(f"{line}\n" for line in [*document.text.rstrip().splitlines(), *new])
    from ruamel.yaml import YAML
    from ruamel.yaml.scalarstring import SingleQuotedScalarString

    yaml, text = YAML(), io.StringIO()  # one that keeps comments, quotes and order
    yaml.preserve_quotes = True
    settings = yaml.load(document.text)
    for label, name in enumerate(map(SingleQuotedScalarString, new), known):  # or `no` is false
        if isinstance(settings["names"], dict):
            settings["names"][label] = name
        else:
            settings["names"].append(name)
    if "nc" in settings:
        settings["nc"] = known + len(new)
    yaml.dump(settings, text)
    return text.getvalue()
