"""The peers' own environment. They are never dependencies of onelook."""

import shutil
import subprocess
import sys
from pathlib import Path

PACKAGES = [
    "ultralytics==8.4.190",
    "supervision==0.34.4",
    "openvino",
    "nncf",
    "onnx",
    "onnxruntime",
    "onnxslim",
    "safetensors",
    "lxml",
    "labelImg",
    "PyQt5",
]
SCRIPTS = Path(__file__).parent / "peer"  # which run in it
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


def opencv4(home):
    """A folder to put first on the path. OpenCV 5 no longer reads Darknet files."""
    pip, folder = (python(home), "-m", "pip"), home.absolute() / "opencv4"
    if not folder.exists():
        wanted = ("--no-deps", "--target", folder, "opencv-python-headless<5")
        subprocess.run([*pip, "install", "-q", *wanted], check=True)
    return str(folder)


def offline(scratch):
    """Variables that keep Ultralytics off the network, with its settings in `scratch`."""
    folder = Path(scratch, "Ultralytics").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Arial.ttf").touch()  # or it downloads one. Nothing is drawn here
    return {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(folder.parent),
    }
