"""Short cuts for the commonest picture: a JPEG with no tag to turn it.

Each gives what Pillow would, sooner, or None to leave the file to Pillow.
"""

import struct

import cv2
import numpy as np

from onelook.core.boxes import Size

HEAD = 1024  # bytes that hold the size of such a file
# These flags give the scale alone, and another the colours.
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def plain_size(head: bytes) -> Size | None:
    """Five times as fast as opening the file, which is most of loading a dataset."""
    at = 2 if head.startswith(b"\xff\xd8") else len(head)
    while at + 10 <= len(head) and head[at] == 0xFF and head[at + 1] != 0xE1:  # E1: EXIF or XMP
        marker, length, height, width, channels = struct.unpack_from(">xBHxHHB", head, at)
        if marker in (0xC0, 0xC2):  # the frame, baseline or progressive
            return (width, height) if width and height and channels in (1, 3) else None
        at += 2 + length
    return None


def decode(data: bytes, size: Size, needed: Size) -> np.ndarray | None:
    """A third faster, as OpenCV decodes straight into the array. Not for a file cut short."""
    if not data.endswith(b"\xff\xd9"):
        return None
    spare = min(size[0] // needed[0], size[1] // needed[1])
    reduction = next((flag for scale, flag in _REDUCTIONS.items() if scale <= spare), 0)
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | reduction)
