"""Label formats. A new one is a module here and an entry in `FORMATS`."""

from onelook.data.formats import coco, cvat, labelme, lines, tf_csv, truth, voc, yolo

# A file belongs to the first format that recognises it.
# Where two formats label one picture differently, the earlier one is used.
FORMATS = tuple(module.FORMAT for module in (voc, coco, labelme, cvat, yolo, truth, tf_csv, lines))
