"""Telling a folder's class lists and configuration from the files that may hold labels."""

from onelook.core.errors import DataError
from onelook.data.class_lists import ClassList, may_be_class_list, read_class_list
from onelook.data.document import Document
from onelook.data.folder import Entry, Folder
from onelook.data.formats import FORMATS
from onelook.data.given_splits import CONFIG_SUFFIXES
from onelook.data.names import parts, split_of_folder
from onelook.data.problems import Problem

LABEL_SUFFIXES = tuple({label_format.suffix for label_format in FORMATS})


def sort_files(
    folder: Folder, index: Entry | None, encoding: str | None, problems: list[Problem]
) -> tuple[list[ClassList], list[Document], list[Entry]]:
    """Class lists, configuration files, and files that may hold labels."""
    class_lists, configs, files = [], [], []
    # One split of a dataset, given alone, has its class list in the folder above.
    above = folder.root.absolute().parent.glob("*") if split_of_folder(folder.root.name) else ()
    outside = [Entry(str(p), "..", p.name) for p in sorted(above) if may_be_class_list(p.name)]
    for entry in folder.others + outside:
        is_config = entry.name.lower().endswith(CONFIG_SUFFIXES)
        if not is_config and (not may_be_class_list(entry.name) or _is_label(entry, folder)):
            if entry.name.lower().endswith(LABEL_SUFFIXES):
                files.append(entry)
            continue
        document = Document(entry, encoding)
        try:
            names = read_class_list(document) if document.suffix != ".data" else []
            if is_config and document.text and entry not in outside:
                configs.append(document)
        except DataError as error:
            problems.append(Problem(entry.relative, "unreadable-file", "skipped", str(error)))
            continue
        if names:
            class_lists.append(ClassList(entry, names))
    if index and index.name.lower().endswith(CONFIG_SUFFIXES):
        configs = [config for config in configs if config.entry == index]
    # A Darknet folder has many `.names` files, and its `.data` file says which is meant.
    named = {parts(c.settings.get("names", ""))[1] for c in configs if c.suffix == ".data"}
    meant = [item for item in class_lists if item.entry == index or item.entry.name in named]
    return meant or class_lists, configs, files


def _is_label(entry: Entry, folder: Folder) -> bool:
    return entry.name.lower().endswith(".txt") and folder.has_picture(entry.name[:-4])
