"""The page's requests. A picture can be named only by its path in the folder's listing."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from PIL import Image
from starlette.types import ASGIApp

from onelook.core.errors import DataError, OnelookError
from onelook.core.run import Run
from onelook.data.editing.rewrite import Edited
from onelook.data.editing.workspace import Conflict, Workspace
from onelook.media.pictures import encode, read_picture
from onelook.media.resize import resize
from onelook.pages.render import render
from onelook.web.hosting import OwnPagesOnly
from onelook.web.label.survey import Survey, refuse_other_formats
from onelook.web.label.training import Training

if TYPE_CHECKING:
    from onelook.inference.detector import Detector
    from onelook.web.label.assistant import Assistant

_FRESH = {"Cache-Control": "no-store"}


@dataclass
class Save:
    text: str | None
    version: str
    boxes: list[Edited]
    background: bool


class Labelling:
    def __init__(self, folder: Path, config: Path | None) -> None:
        self.workspace = Workspace(folder)
        refuse_other_formats(self.workspace)
        self.survey, self.training = Survey(self.workspace), Training(folder, config, self._trained)
        self.assistant: Assistant | None = None
        self.models = 0  # that have been used, by which the page knows of a new one
        self._names = sorted(self.workspace.pictures, key=_naturally)

    def use(self, detector: "Detector") -> None:
        from onelook.web.label.assistant import Assistant

        if self.assistant:
            self.assistant.retired = True
        self.assistant, self.models = Assistant(detector, self.workspace), self.models + 1

    def status(self) -> dict[str, Any]:
        return {
            "folder": self.workspace.root.resolve().name,
            "classes": list(self.survey.classes),
            "total": len(self._names),
            "labelled": self.workspace.labelled,
            "surveying": self.survey.busy,
            "model": self.models,
            "scanned": self.assistant.scanned if self.assistant else 0,
            "training": self.training.status(),
        }

    def listing(self, show: str, kind: str, order: str) -> list[tuple[str, int | None, bool]]:
        """Each picture's name, its number of boxes if that is known, and whether it is labelled."""
        names, survey, labelled = self._names, self.survey, self.workspace.is_labelled
        if show == "problems":
            survey.start(thorough=True)
        tests = {
            "unlabelled": lambda name: not labelled(name),
            "labelled": labelled,
            "problems": survey.problems.__contains__,
            "class": lambda name: any(own == kind for own, _ in survey.boxes.get(name, ())),
        }
        names = list(filter(tests.get(show), names))
        if order != "name" and (model := self.assistant):
            model.scan()
            classes = list(survey.classes)
            if order == "doubt":
                names.sort(key=lambda name: (labelled(name), -model.doubt(name)))
            else:
                gaps = {
                    n: model.disagreement(n, survey.boxes[n], classes)
                    for n in names
                    if labelled(n) and n in survey.boxes
                }
                names.sort(key=lambda name: -gaps.get(name, -2))
        return [
            (n, len(survey.boxes[n]) if n in survey.boxes else None, labelled(n)) for n in names
        ]

    def _trained(self, run: Run) -> None:
        from onelook.inference.detector import Detector

        self.use(Detector.load(run))


def make_app(state: Labelling) -> ASGIApp:
    @asynccontextmanager
    async def lifetime(_: FastAPI) -> AsyncIterator[None]:
        yield
        state.training.cancel()

    app, workspace, survey = (
        FastAPI(openapi_url=None, lifespan=lifetime),
        state.workspace,
        state.survey,
    )

    @app.exception_handler(OnelookError)
    @app.exception_handler(OSError)
    async def explained(_: Request, error: Exception) -> Response:
        return JSONResponse({"detail": str(error)}, 409 if isinstance(error, Conflict) else 400)

    @app.get("/")
    def page() -> Response:
        return HTMLResponse(render("label.html"))

    @app.get("/status")
    def status() -> Response:
        return JSONResponse(state.status(), headers=_FRESH)

    @app.post("/survey")
    def start_survey() -> None:
        """Asked for once the first picture is up, so that it does not hold that back."""
        survey.start()

    @app.get("/pictures")
    def pictures(
        show: str = "all", kind: str = "", order: Literal["name", "doubt", "disagreement"] = "name"
    ) -> Response:
        return JSONResponse(state.listing(show, kind, order), headers=_FRESH)

    @app.get("/picture")
    def picture(name: str, side: Annotated[int, Query(ge=16, le=16384)]) -> Response:
        """Upright as training sees it, whatever a browser would make of the file."""
        return Response(
            _preview(workspace.path(name), side), media_type="image/jpeg", headers=_FRESH
        )

    @app.get("/labels")
    def labels(name: str) -> Response:
        sheet = workspace.open(name)
        notes = list(dict.fromkeys(sheet.notes + survey.problems.get(name, [])))
        return JSONResponse(asdict(sheet) | {"notes": notes}, headers=_FRESH)

    @app.put("/labels")
    def save(name: str, edit: Save) -> dict[str, str]:
        workspace.path(name)
        if name in survey.foreign:
            raise DataError(
                "This picture's labels are in another format. See `onelook data convert`."
            )
        version = workspace.save(name, edit.text, edit.version, edit.boxes, edit.background)
        survey.saved(name, edit.boxes)
        return {"version": version}

    @app.get("/suggestions")
    def suggestions(name: str) -> Response:
        found = state.assistant.suggestions(name, list(survey.classes)) if state.assistant else []
        return JSONResponse(found, headers=_FRESH)

    @app.post("/training")
    def train(time: str) -> None:
        state.training.start(time)

    @app.delete("/training")
    def cancel() -> None:
        state.training.cancel()

    app.mount("/static", StaticFiles(packages=[("onelook.web", "static")]))
    return OwnPagesOnly(app)


def _preview(path: Path, side: int) -> bytes:
    def fitted(size: tuple[int, int], most: float) -> tuple[int, int]:
        scale = min(1, most / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    # The reader keeps half as much again as it is asked for, which the eye does not need.
    pixels = read_picture(path, lambda size: fitted(size, side / 1.5)).pixels
    if max(pixels.shape) > 1.5 * side:
        pixels = resize(pixels, fitted((pixels.shape[1], pixels.shape[0]), side))
    return encode(Image.fromarray(pixels), ".jpg")


def _naturally(name: str) -> str:
    """So that 2.jpg comes before 10.jpg."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())
