"""Opens what `onelook data convert` writes in labelImg's and Ultralytics' own readers.

    python benchmarks/other_tools.py DATA...

It lives here, not among the tests, because it needs the peers' environment.
"""

import argparse
import tempfile
from pathlib import Path

import peers
from measure import ONELOOK, run

import onelook

LABELIMG = """
import sys
from pathlib import Path
from libs.pascal_voc_io import PascalVocReader
from libs.yolo_io import YoloReader
from PyQt5.QtGui import QImage
voc, yolo = map(Path, sys.argv[1:])
print(sum(len(PascalVocReader(str(f)).get_shapes()) for f in voc.glob("Annotations/*.xml")))
pairs = [(yolo / "labels" / p.parent.name / f"{p.stem}.txt", p) for p in yolo.glob("images/*/*")]
print(sum(len(YoloReader(str(f), QImage(str(p))).get_shapes()) for f, p in pairs))
"""
ULTRALYTICS = """
import sys
from ultralytics import settings
from ultralytics.data import YOLODataset, utils
settings.update(sync=False)
utils.check_font = lambda *_: None
data = utils.check_det_dataset(sys.argv[1], autodownload=False)
folders = {data[split] for split in ("train", "val", "test") if data.get(split)}
sets = [YOLODataset(folder, data=data, augment=False) for folder in folders]
print(sum(len(label["cls"]) for each in sets for label in each.labels))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    peers.add_option(parser)
    given = parser.parse_args()
    peer = peers.python(given.peers)
    for data in given.data:
        truths = [sample.truth for sample in onelook.load_dataset(data).samples]
        boxes, objects = sum(map(len, truths)), sum(int((~t.flag("crowd")).sum()) for t in truths)
        with tempfile.TemporaryDirectory() as scratch:
            voc, yolo = Path(scratch, "voc"), Path(scratch, "yolo")
            for out in (voc, yolo):
                run(*ONELOOK, "data", "convert", data, "--to", out.name, "--out", out)
            seen = run(peer, "-c", LABELIMG, voc, yolo, QT_QPA_PLATFORM="offscreen").output.split()
            seen += run(
                peer, "-c", ULTRALYTICS, yolo / "data.yaml", **peers.offline(scratch)
            ).output.split()[-1:]
        print(
            f"{data.name}: labelImg VOC, labelImg YOLO and Ultralytics see {', '.join(seen)} boxes"
        )
        assert list(map(int, seen)) == [boxes, objects, objects], f"expected {boxes} and {objects}"


if __name__ == "__main__":
    main()
