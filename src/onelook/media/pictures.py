"""Reading a picture of any usual kind as upright 8-bit RGB."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from onelook.core.boxes import Size
from onelook.core.errors import DataError, PictureError
from onelook.core.files import PathLike
from onelook.core.reading import MB, read_bytes
from onelook.media import jpeg

pi_heif.register_heif_opener(thumbnails=False)
# Pillow warns from 89 megapixels, which phones exceed, and refuses twice that.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", message=".*EXIF.*", module="PIL")

# Named, because some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "DIB", "WEBP", "TIFF", "PPM", "GIF", "AVIF", "HEIF")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".dib", ".webp", ".tif", ".tiff"}
    | {".pbm", ".pgm", ".ppm", ".gif", ".avif", ".heic", ".heif"}
)
# EXIF orientation: whether to transpose, then mirror left-right, then mirror top-bottom.
TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
UPRIGHT = (False, False, False)
_ORDINARY = 10_000  # pixels a side; larger pictures go through Pillow's check of their size
_MOST_BYTES = 1024 * MB
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray  # (H, W, 3) uint8 RGB, upright, perhaps smaller than the source
    size: Size  # of the upright source


Source = PathLike | bytes | Image.Image | np.ndarray | Picture


def read_picture(source: Source, needed: Callable[[Size], Size] | None = None) -> Picture:
    """Read a file, its bytes, a PIL image or an RGB array.

    `needed` maps the picture's size to the size that the caller will shrink it to. A JPEG that
    is at least twice as large is then decoded at reduced scale, which is several times faster.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        pixels = _array_to_rgb(source)
        return Picture(pixels, (pixels.shape[1], pixels.shape[0]))
    if isinstance(source, Image.Image):
        with _explained("the PIL image"):
            return _decode(source, None)  # reducing would change the caller's image
    with _explained("the picture" if isinstance(source, bytes) else source):
        data = source if isinstance(source, bytes) else picture_bytes(source)
        size = jpeg.plain_size(data[: jpeg.HEAD])
        if size and max(size) <= _ORDINARY:
            decoded = jpeg.decode(data, size, needed(size) if needed else size)
            if decoded is not None:
                return Picture(decoded, size)
        return _decode(Image.open(io.BytesIO(data), formats=_FORMATS), needed)


def picture_bytes(path: PathLike) -> bytes:
    with _explained(path):
        return read_bytes(path, _MOST_BYTES)


def attempt(work: Callable[[T], R], item: T) -> R | PictureError:
    """The result, or the error as a value, so that one bad picture does not stop the others."""
    try:
        return work(item)
    except PictureError as error:
        return error


def read_rgba(path: PathLike) -> Image.Image:
    """An upright picture with its transparency."""
    with _explained(path), Image.open(path, formats=_FORMATS) as image:
        if image.has_transparency_data:
            return ImageOps.exif_transpose(image).convert("RGBA")
        return Image.fromarray(_decode(image, None).pixels).convert("RGBA")


def picture_size(source: str | bytes) -> Size:
    """The upright size of a file or of its bytes, from the header alone."""
    name = source if isinstance(source, str) else "the picture"
    with (
        _explained(name),
        io.FileIO(source) if isinstance(source, str) else io.BytesIO(source) as file,
    ):
        if (size := jpeg.plain_size(file.read(jpeg.HEAD))) and max(size) <= _ORDINARY:
            return size
        with Image.open(source if isinstance(source, str) else file, formats=_FORMATS) as image:
            return _upright_size(image)


def picture_turn(path: str) -> tuple[bool, bool, bool]:
    """How the stored pixels are turned to stand upright, as in `TURNS`."""
    with _explained(path), Image.open(path, formats=_FORMATS) as image:
        return _turn(image)


def encode(image: Image.Image, suffix: str, quality: int = 92) -> bytes:
    """The bytes of a `.png` or `.jpg` file."""
    buffer = io.BytesIO()
    if suffix == ".png":
        image.save(buffer, "PNG", compress_level=1)
    else:
        image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def is_picture(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


@contextmanager
def _explained(source: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise PictureError(source, "no such file; check the path") from error
    except DataError as error:
        raise PictureError(source, str(error)) from error
    except UnidentifiedImageError as error:
        raise PictureError(source, "not a picture; save it again as JPEG or PNG") from error
    except Image.DecompressionBombError as error:
        raise PictureError(source, "more than 178 megapixels; reduce it first") from error
    except PermissionError as error:
        raise PictureError(source, "no permission to read it") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise PictureError(source, f"damaged or cut short ({error}); copy it again") from error


def _turn(image: Image.Image) -> tuple[bool, bool, bool]:
    if image.format == "TIFF":  # Pillow turns these itself
        return UPRIGHT
    # The base method: PNG's own decodes the whole picture in search of late EXIF.
    return TURNS.get(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1), UPRIGHT)


def _upright_size(image: Image.Image) -> Size:
    return (image.height, image.width) if _turn(image)[0] else image.size


def _decode(image: Image.Image, needed: Callable[[Size], Size] | None) -> Picture:
    size = _upright_size(image)
    transpose, mirror, flip = _turn(image)
    if needed:
        width, height = needed(size)
        image.draft(None, (height, width) if transpose else (width, height))
    pixels = _image_to_rgb(image)
    pixels = pixels.swapaxes(0, 1) if transpose else pixels
    return Picture(np.ascontiguousarray(pixels[:: -1 if flip else 1, :: -1 if mirror else 1]), size)


def _image_to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(min=0)
        return _array_to_rgb(_to_8_bit(values))
    if image.has_transparency_data:  # on white, as a viewer shows it
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _to_8_bit(values: np.ndarray) -> np.ndarray:
    """Cameras put 10, 12 or 14 bits in a 16-bit file: scale by the depth that is in use."""
    peak = float(values.max())
    depths = (1, 255, 1023, 4095, 16383, 65535)
    return (values * (255 / next((d for d in depths if peak <= d), peak))).round().astype(np.uint8)


def _array_to_rgb(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint16 and array.size:
        array = _to_8_bit(array)
    channels = 1 if array.ndim == 2 else array.shape[2] if array.ndim == 3 else 0
    if array.dtype != np.uint8 or channels not in (1, 3, 4) or not array.size:
        raise PictureError(
            f"an array of {array.dtype} shaped {array.shape}",
            "expected uint8 RGB pixels shaped (height, width, 3)",
        )
    if channels == 4:
        return _image_to_rgb(Image.fromarray(array))
    return np.ascontiguousarray(array if channels == 3 else np.dstack([array] * 3))
