"""The page's requests. A picture can be named only by its path in the folder's listing.

On Starlette alone, as importing FastAPI would take a fifth of the time to the first picture.
"""

import json
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from onelook.core.errors import DataError, OnelookError
from onelook.core.parallel import cores
from onelook.core.reading import parse_json
from onelook.data.editing.rewrite import Edited
from onelook.data.editing.workspace import Conflict
from onelook.media.pictures import encode, read_picture
from onelook.media.resize import resize
from onelook.web.hosting import OwnPagesOnly
from onelook.web.label.state import Labelling

_FRESH = {"Cache-Control": "no-store"}
_SIDE = 1400  # pixels, at which the page first asks for a picture
_MOST_BYTES = 16 << 20  # of a request


def make_app(state: Labelling) -> ASGIApp:
    workspace, survey, training = state.workspace, state.survey, state.training

    pool = ThreadPoolExecutor(max(6, cores()))  # as many as a browser asks for at once
    made = lru_cache(16)(lambda path, side, _: pool.submit(_preview, path, side))

    def preview(name: str, side: int) -> Future[bytes]:
        path = workspace.path(name)
        return made(path, max(16, side), path.stat().st_mtime_ns)

    with suppress(OnelookError, OSError):  # made while the browser is still loading the page
        for name in state.names[:2]:
            preview(name, _SIDE)

    @asynccontextmanager
    async def lifetime(_: Starlette) -> AsyncIterator[None]:
        yield
        training.cancel()

    def picture(name: str, side: str) -> Response:
        """Upright as training sees it, whatever a browser would make of the file."""
        return Response(preview(name, int(side)).result(), 200, _FRESH, "image/jpeg")

    def labels(name: str) -> dict[str, Any]:
        sheet = workspace.open(name)
        return asdict(sheet) | {
            "notes": list(dict.fromkeys(sheet.notes + survey.problems.get(name, [])))
        }

    def save(
        name: str, text: str | None, version: str, boxes: list[Any], background: bool
    ) -> dict[str, str]:
        workspace.path(name)
        if name in survey.foreign:
            raise DataError(
                "This picture's labels are in another format. See `onelook data convert`."
            )
        edited = [Edited(**box) for box in boxes]
        version = workspace.save(name, text, version, edited, background)
        survey.saved(name, edited)
        return {"version": version}

    def suggestions(name: str) -> list[dict[str, Any]]:
        return state.assistant.suggestions(name, list(survey.classes)) if state.assistant else []

    routes = [
        _route("GET", "/status", state.status),
        _route("POST", "/survey", lambda: survey.start()),  # asked once the first picture is up
        _route("GET", "/pictures", state.listing),
        _route("GET", "/picture", picture),
        _route("GET", "/labels", labels),
        _route("PUT", "/labels", save),
        _route("GET", "/suggestions", suggestions),
        _route("POST", "/training", training.start),
        _route("DELETE", "/training", lambda time: training.cancel()),
        Mount("/static", StaticFiles(packages=[("onelook.web", "static")])),
        Mount("/", StaticFiles(packages=[("onelook.web", "static/label")], html=True)),
    ]
    return OwnPagesOnly(Starlette(routes=routes, lifespan=lifetime))


def _route(method: str, path: str, act: Callable[..., Any]) -> Route:
    """`act` runs on a thread, and takes the query and the JSON body's fields as its arguments."""

    async def respond(request: Request) -> Response:
        endless = "transfer-encoding" in request.headers  # which the page never sends
        if endless or int(request.headers.get("content-length", 0)) > _MOST_BYTES:
            return JSONResponse({"detail": "The labels are too large to save."}, 413)
        try:
            body = parse_json(await request.body() or "{}")
            answer = await run_in_threadpool(act, **request.query_params, **body)
        except (OnelookError, OSError, TypeError, ValueError, AttributeError) as error:
            return JSONResponse({"detail": str(error)}, 409 if isinstance(error, Conflict) else 400)
        if isinstance(answer, Response):
            return answer
        return Response(json.dumps(answer), 200, _FRESH, "application/json")

    return Route(path, respond, methods=[method])


def _preview(path: Path, side: int) -> bytes:
    def fitted(size: tuple[int, int], most: float) -> tuple[int, int]:
        scale = min(1, most / max(size))
        return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))

    pixels = read_picture(path, lambda size: fitted(size, side)).pixels
    if max(pixels.shape) > 1.5 * side:
        pixels = resize(pixels, fitted((pixels.shape[1], pixels.shape[0]), side))
    return encode(Image.fromarray(pixels), ".jpg")
