"""Filling a template. Everything is escaped, so that users' names stay text."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from onelook.core.files import write_atomic
from onelook.core.spec import Sizing
from onelook.core.units import count
from onelook.media.pictures import encode
from onelook.pages.charts import HEIGHT, WIDTH

FIGURE = Sizing((560, 560))  # pictures on a page


def write_page(path: Path, template: str, **values: Any) -> None:
    write_atomic(path, render(template, **values))


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("onelook.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(WIDTH=WIDTH, HEIGHT=HEIGHT, count=count)
    environment.filters.update(score=lambda v: "–" if v is None else f"{v:.3f}", inline=_inline)
    return environment.get_template(template).render(values)


def _inline(image: Image.Image) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(image, ".jpg", 82)).decode()
