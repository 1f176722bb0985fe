"""TensorFlow's CSV: a box a row, under `filename,width,height,class,xmin,ymin,xmax,ymax`."""

import csv
import io
import re

from onelook.core.errors import DataError
from onelook.data.document import Document
from onelook.data.records import Format, Labels, Record, Row, declared_size

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NEEDED = {"filename", "class", *_CORNERS}
# The header shows the separator too: spreadsheets in many countries save semicolons.
_SEPARATOR = re.compile(r"""xmin["' ]*([,;\t])|([,;\t])["' ]*xmin""", re.I)


def read(document: Document) -> Labels | None:
    found = _SEPARATOR.search(document.text)
    if not found:
        return None
    table = csv.reader(io.StringIO(document.text, newline=""), delimiter=found[1] or found[2])
    rows = ([cell.strip() for cell in row] for row in table)
    records: dict[str, Record] = {}
    try:
        header = next((h for row in rows if {*(h := [c.lower() for c in row])} >= _NEEDED), None)
        if header is None:
            raise DataError(f"its header needs the columns {', '.join(sorted(_NEEDED))}")
        for row in rows:
            if any(row) and [cell.lower() for cell in row] != header:
                _add(dict(zip(header, row, strict=False)), table.line_num, records)
    except csv.Error as error:
        raise DataError(f"not valid CSV at line {table.line_num} ({error})") from error
    return Labels(records.values(), index=True)


def _add(cells: dict[str, str], line: int, records: dict[str, Record]) -> None:
    name, size = cells.get("filename", ""), declared_size(cells.get("width"), cells.get("height"))
    record = records.setdefault(name, Record(name, [], size))
    corners = [cells.get(corner, "").replace(",", ".") for corner in _CORNERS]
    if any(corners) or cells.get("class"):  # a row with neither marks a background picture
        record.rows.append(Row(cells.get("class", ""), corners, line))


FORMAT = Format("tf-csv", ".csv", read)
