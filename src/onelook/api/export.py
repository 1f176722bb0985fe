"""`onelook.export`."""

from pathlib import Path

from onelook.api.console import log, show_messages
from onelook.core.errors import require_extra, unknown
from onelook.core.files import PathLike
from onelook.core.run import Run
from onelook.inference.detector import Detector


def export(model: PathLike | Run, to: str, out: PathLike) -> list[Path]:
    """Save a model in another form, compared with its source. Gives the files written."""
    show_messages()
    if to != "darknet":
        raise unknown("format", to, ["darknet"])
    require_extra("Writing Darknet files", "train", "torch", "timm")
    from onelook.api.export_darknet import export_darknet

    files, gap = export_darknet(Detector.load(model, precision="float32"), Path(out).expanduser())
    log.info(f"The export differs from its source by {gap}.")
    return files
