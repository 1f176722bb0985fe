"""The peers' own environment. They are never dependencies of onelook."""

import shutil
import subprocess
import sys
from pathlib import Path

PACKAGES = [
    "ultralytics==8.4.190",
    "supervision==0.34.4",
    "openvino",
    "onnx",
    "lxml",
    "labelImg",
    "PyQt5",
]
HOME = Path(__file__).parents[1] / ".venv-peers"


def add_option(parser):
    parser.add_argument(
        "--peers", type=Path, default=HOME, help="their environment; made if absent"
    )


def python(home):
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        try:
            subprocess.run([home / "bin/pip", "install", "-q", *PACKAGES], check=True)
        except BaseException:
            shutil.rmtree(home)
            raise
    return home.absolute() / "bin/python"


def offline(scratch):
    """Variables that keep Ultralytics off the network, with its settings in `scratch`."""
    return {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(scratch)}
