from pathlib import Path

from onelook.cli.parameters import READING, Reading


def convert(data: Path, /, *, to: str, out: Path, reading: Reading = READING) -> None:
    """Write a dataset in another format, with a copy of its pictures.

    Parameters
    ----------
    data
        A folder of pictures and their labels, or its index file.
    to
        voc, yolo, coco or lines.
    out
        A new folder.
    """
    from onelook.api.console import log
    from onelook.api.reading import open_decoded
    from onelook.core.files import fresh_folder
    from onelook.core.units import count
    from onelook.data.write import convert as write
    from onelook.data.write import writer

    writer(to)  # mistakes are refused before the slow part
    fresh_folder(out, to)
    dataset, _ = open_decoded(data, reading)
    for note in write(dataset, to, out):
        log.warning(note)
    print(f"Wrote {count(len(dataset), 'picture')} as {to} in {out}")
