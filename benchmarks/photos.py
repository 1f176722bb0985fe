"""Folders of JPEGs of one size, made from any pictures."""

import cv2
import numpy as np
from PIL import Image

SIZES = {"640×480": ((640, 480), 96), "12 megapixels": ((4000, 3000), 16)}  # and how many


def folder_of(files, kind, scratch, count=None):
    (size, usual), rng = SIZES[kind], np.random.default_rng(0)
    (folder := scratch / f"photos-{size[0]}").mkdir()
    (exif := Image.Exif())[274] = 1  # a camera always writes some
    # Enlarged pictures are smooth, and would decode sooner than a camera's 3 to 4 MB do.
    grain = rng.integers(0, 12, (size[1], size[0], 1), np.uint8).repeat(3, 2)
    for number in range(count or usual):
        pixels = cv2.resize(cv2.imread(files[number % len(files)], cv2.IMREAD_COLOR_RGB), size)
        if size[0] > 1000:
            Image.fromarray(cv2.add(pixels, grain)).save(
                folder / f"{number}.jpg", quality=92, exif=exif
            )
        else:
            Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)
    return folder
