"""Label formats. A new one is a module here and an entry in `FORMATS`."""

from onelook.data.formats import coco, createml, cvat, labelme, lines, tf_csv, truth, voc, yolo

# A file belongs to the first format that recognises it.
# Of two labels equally near a picture, that of the earlier format is used.
FORMATS = tuple(
    module.FORMAT for module in (voc, coco, labelme, createml, cvat, yolo, truth, tf_csv, lines)
)
