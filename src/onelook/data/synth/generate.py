"""A whole synthetic dataset."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from onelook.core.boxes import Size
from onelook.core.detections import Detections
from onelook.core.errors import OnelookError
from onelook.core.files import building, refuse_inside, write_json
from onelook.core.options import SynthOptions
from onelook.core.parallel import ordered_map
from onelook.core.units import parse_range, parse_size
from onelook.data.dataset import Dataset, Sample
from onelook.data.split import shares_of
from onelook.data.synth.scene import paste, posed
from onelook.data.synth.stock import Stock, load_sprite, share_out
from onelook.data.write import write_labels, writer
from onelook.media.pictures import encode, read_picture
from onelook.media.resize import resize

VERSION = 1  # of sources.json


def synthesise(sprites: Path, backgrounds: Path, out: Path, settings: SynthOptions) -> list[str]:
    """Write the dataset, with `sources.json` to say what is in each picture. Gives notes."""
    target, shares, notes = writer(settings.to), shares_of(settings.val, settings.test), list[str]()
    if settings.count < len(shares):
        raise OnelookError("--count is too small to give each split a picture.")
    for source in (sprites, backgrounds):
        if not source.is_dir():
            raise OnelookError(f"{source}: no such folder. Check the path.")
        refuse_inside(out, source)
    with building(out) as folder:
        stocks = share_out(sprites, backgrounds, shares, settings.seed, notes)
        maker = _Maker(settings, tuple(stocks["train"].sprites))
        held_out = [
            s
            for s in shares
            if s != "train"
            for _ in range(max(1, round(shares[s] * settings.count)))
        ]
        splits = ["train"] * max(1, settings.count - len(held_out)) + held_out
        for split in shares:
            (folder / target.pictures(split)).mkdir(parents=True, exist_ok=True)

        def make(number: int) -> tuple[Sample, list[Path]]:
            split, rng = splits[number], np.random.default_rng([settings.seed, number])
            image, truth, used = maker.picture(stocks[split], rng)
            name = f"{target.pictures(split)}/{number + 1:06}.jpg"
            (folder / name).write_bytes(encode(image, ".jpg", quality=95))
            return Sample(str(out / name), name, image.size, truth, split), used

        made = list(ordered_map(make, range(len(splits))))
        write_labels(Dataset(out, maker.classes, tuple(s for s, _ in made)), target, folder)
        sources = {
            sample.name: {
                "background": used[0].relative_to(backgrounds).as_posix(),
                "sprites": [file.relative_to(sprites).as_posix() for file in used[1:]],
            }
            for sample, used in made
        }
        write_json(folder / "sources.json", {"version": VERSION, "pictures": sources})
    return notes


class _Maker:
    def __init__(self, settings: SynthOptions, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self._size, self._rotate = parse_size(settings.size), settings.rotate
        self._objects = [int(n) for n in parse_range(settings.objects, "--objects", 0, 1000)]
        self._scale = parse_range(settings.scale, "--scale", 0.001, 1)
        self._sprite = lru_cache(256)(lambda file: load_sprite(file, 2 * min(self._size)))
        self._background = lru_cache(128)(self._load_background)

    def picture(
        self, stock: Stock, rng: np.random.Generator
    ) -> tuple[Image.Image, Detections, list[Path]]:
        """The picture, its boxes, and the background and sprites that it shows."""
        present = list(stock.sprites)
        background = stock.backgrounds[rng.integers(len(stock.backgrounds))]
        canvas = self._crop(self._background(background), rng)
        wanted = rng.integers(self._objects[0], self._objects[1] + 1)
        names = [present[i] for i in rng.integers(len(present), size=wanted)]
        files = [stock.sprites[name][rng.integers(len(stock.sprites[name]))] for name in names]
        sides = rng.uniform(*self._scale, wanted) * min(self._size)
        angles = rng.uniform(-1, 1, wanted) * self._rotate
        placed = paste(canvas, list(map(posed, map(self._sprite, files), sides, angles)), rng)
        labels = [self.classes.index(names[item.sprite]) for item in placed]
        truth = Detections(np.array([item.box for item in placed]), np.array(labels), self.classes)
        return canvas, truth, [background, *(files[item.sprite] for item in placed)]

    def _load_background(self, file: Path) -> np.ndarray:
        """Just large enough to cover the picture with a quarter to spare."""

        def covering(size: Size) -> Size:
            scale = 1.25 * max(np.divide(self._size, size))
            return round(size[0] * scale), round(size[1] * scale)

        picture = read_picture(file, covering)
        return resize(picture.pixels, covering(picture.size))

    def _crop(self, pixels: np.ndarray, rng: np.random.Generator) -> Image.Image:
        width, height = self._size
        top, left = rng.integers(np.subtract(pixels.shape[:2], (height, width)) + 1)
        return Image.fromarray(pixels[top : top + height, left : left + width])
