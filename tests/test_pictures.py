import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from onelook import Detections, OnelookError, draw
from onelook.core.errors import PictureError
from onelook.core.spec import Sizing
from onelook.media import fonts, jpeg
from onelook.media.draw import class_colour
from onelook.media.pictures import picture_size, read_picture
from onelook.media.resize import prepare, read_fitted
from onelook.media.sources import find_pictures

from .making import texture, write


def gap(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize(
    ("name", "mode", "saving"),
    [
        ("a.png", "RGBA", {}),
        ("a.jpg", "CMYK", {"quality": 98}),
        ("a.jpg", "RGB", {"format": "PNG"}),
        ("a.JPG", "RGB", {"progressive": True, "quality": 98}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "RGB", {}),
        ("a.ppm", "RGB", {}),
        ("a.png", "L", {}),
        ("a.png", "P", {}),
        ("a.png", "1", {}),
    ],
)
def test_kinds_of_picture_read_as_rgb(tmp_path, name, mode, saving):
    image = texture(0).convert(mode)
    path = write(tmp_path / "图 片" / name, image, **saving)
    assert gap(read_picture(path).pixels, image.convert("RGB")) < 3
    assert picture_size(str(path)) == (100, 80)


def test_a_phone_s_heic(tmp_path):
    encoder = pytest.importorskip("pillow_heif")
    encoder.from_pillow(texture(0)).save(tmp_path / "a.HEIC", quality=95)
    assert gap(read_picture(tmp_path / "a.HEIC").pixels, texture(0)) < 6  # lossy colour


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_deep_grey_pictures_stay_visible(tmp_path, bits, suffix):
    grey = np.array(texture(0).convert("L"))
    deep = Image.fromarray((grey / 255 * (2**bits - 1)).astype(np.uint16))
    assert gap(read_picture(write(tmp_path / f"a{suffix}", deep)).pixels[..., 1], grey) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_exif_orientation_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = write(tmp_path / f"a{suffix}", texture(1), exif=exif)
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    assert upright.size == ((80, 100) if orientation > 4 else (100, 80))
    for source in (path, path.read_bytes(), Image.open(path)):
        picture = read_picture(source)
        assert picture.size == upright.size and gap(picture.pixels, upright) == 0
    assert picture_size(str(path)) == upright.size


@pytest.mark.parametrize(
    "saving",
    [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1}, {"keep_rgb": True}],
)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_short_cut_for_plain_jpegs_gives_pillow_s_pixels(tmp_path, mode, saving):
    path = write(tmp_path / "a.jpg", texture(0, (101, 83)).convert(mode), **saving)
    assert jpeg.plain_size(path.read_bytes()) == (101, 83)
    assert gap(jpeg.decode(path.read_bytes(), (1, 1), (1, 1)), Image.open(path).convert("RGB")) == 0


def test_trailing_bytes_are_fine_and_a_cut_file_is_not(tmp_path):
    data = write(tmp_path / "a.jpg", texture(0, (400, 300))).read_bytes()
    assert gap(read_picture(data + b"trailer" * 99).pixels, read_picture(data).pixels) == 0
    with pytest.raises(PictureError, match=r"cut\.jpg: damaged or cut short"):
        read_picture(write(tmp_path / "cut.jpg", data[: len(data) // 2]))
    with pytest.raises(PictureError, match="not a picture"):
        read_picture(write(tmp_path / "page.jpg", "<html>404</html>"))
    with pytest.raises(PictureError, match="uint8 RGB"):
        read_picture(np.zeros((3, 20, 20), np.float32))


def test_a_large_jpeg_is_decoded_small_and_looks_the_same(tmp_path):
    path, sizing = write(tmp_path / "a.jpg", texture(2, (2001, 1503))), Sizing((128, 128))
    reduced = read_picture(path, lambda _: (128, 96))
    assert reduced.pixels.shape[1] < 300 and reduced.size == (2001, 1503)
    whole = np.array(Image.open(path))
    assert gap(read_fitted(path, sizing).pixels, read_fitted(whole, sizing).pixels) < 1.5


@pytest.mark.parametrize("needed", [(201, 150), (200, 150), (100, 76), (100, 75), (9, 9)])
def test_both_decoders_reduce_a_jpeg_alike(tmp_path, needed):
    data = write(tmp_path / "a.jpg", texture(2, (401, 303))).read_bytes()
    quick, by_pillow = (read_picture(d, lambda _: needed).pixels for d in (data, data + b"trailer"))
    assert quick.shape == by_pillow.shape and gap(quick, by_pillow) < 1
    assert needed[0] <= quick.shape[1] and (quick.shape[1] < 401) == (needed[0] <= 200)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1000, 500))
    assert read_fitted(stripes, Sizing((96, 96))).pixels.std() < 3


@given(
    st.integers(60, 900),
    st.integers(60, 900),
    st.sampled_from(["stretch", "letterbox", "rectangle"]),
)
def test_a_mark_in_the_input_maps_back_to_where_it_was(width, height, mode):
    pixels = np.zeros((height, width, 3), np.uint8)
    box = [width // 4, height // 3, width * 3 // 4, height - 5]
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    prepared = prepare(pixels, Sizing((256, 192), mode, pad=0))
    ys, xs = np.nonzero(prepared.pixels[..., 0] > 127)
    found = prepared.to_source(np.array([[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]], "f"))
    assert (abs(found[0] - box) * np.tile(prepared.scale, 2)).max() <= 0.75
    shape = prepared.pixels.shape[:2]
    assert shape == (192, 256) if mode != "rectangle" else shape[0] % 32 == shape[1] % 32 == 0


def test_sources_are_files_folders_and_globs(tmp_path):
    for name in ("a.jpg", "b[1].PNG", "sub/c.jpg", "._a.jpg", "__MACOSX/a.jpg", "a.txt"):
        write(tmp_path / name, b"")

    def names(*sources):
        return [path.name for path in find_pictures([tmp_path / source for source in sources])]

    assert names(".", "a.jpg") == ["a.jpg", "b[1].PNG", "c.jpg"]
    assert names("*.jpg") == ["a.jpg"] and names("s*") == ["c.jpg"]
    assert names("b[1].PNG") == ["b[1].PNG"]
    for name in ("照片[1]/d.jpg", "照片[1]/out/d.jpg", "照片[1]/out/.onelook-results"):
        write(tmp_path / name, b"")
    assert names("照片[1]/**/*.jpg") == ["d.jpg"]
    with pytest.raises(OnelookError, match="no such file or folder"):
        names("*.bmp")


@pytest.mark.parametrize("size", [(24, 24), (640, 480), (4000, 3000), (2000, 40)])
def test_drawing_marks_the_box_and_leaves_the_source(size):
    source = np.zeros((size[1], size[0], 3), np.uint8)
    box = [size[0] // 4, size[1] // 4, size[0] - 1, size[1] - 1]
    drawn = draw(source, Detections(np.array([box]), [7], tuple("abcdefgh"), np.array([0.9])))
    assert drawn.size == size and not source.any()
    assert drawn.getpixel((box[2], box[3])) == class_colour(7) and drawn.getpixel(
        (0, size[1] - 1)
    ) == (0, 0, 0)


def test_classes_differ_in_colour():
    assert len({class_colour(label) for label in range(200)}) == 200


def test_chinese_names_are_drawn_as_different_letters():
    if not any(file.name.lower().startswith(fonts._PREFERRED) for file in fonts._installed()):
        pytest.skip("this system has no Chinese font")
    blank, box = np.zeros((200, 300, 3), np.uint8), np.array([[50, 50, 200, 150]])
    cat, dog = (draw(blank, Detections(box, [0], (name,))) for name in "猫狗")
    assert gap(cat, dog) > 0  # a font that lacks both draws the same empty square twice
