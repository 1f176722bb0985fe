"""A detector behind HTTP. A client sends bytes: never a path or an address."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

import onelook
from onelook.core.errors import OnelookError, PictureError
from onelook.core.options import DetectOptions, ServeOptions
from onelook.core.parallel import crowd
from onelook.inference.compare import trial_input
from onelook.inference.detector import Detector
from onelook.inference.postprocess import Policy
from onelook.media.pictures import picture_size
from onelook.pages.render import render
from onelook.web.hosting import OwnPagesOnly

_UPLOAD_SECONDS = 60
_BODY = {
    "required": True,
    "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is no picture, or is damaged; or a class is unknown"},
    401: {"description": "The token is missing or wrong"},
    408: {"description": f"The upload took more than {_UPLOAD_SECONDS} s"},
    413: {"description": "The picture has too many bytes or pixels"},
    503: {"description": "The queue is full: try again in a moment"},
}


class Detection(BaseModel):
    name: str
    score: float
    box: tuple[float, float, float, float]


class Answer(BaseModel):
    """Boxes are x1, y1, x2, y2 in pixels of the upright picture, best first."""

    source: None
    frame: None
    width: int
    height: int
    detections: list[Detection]


def make_app(
    detector: Detector, defaults: DetectOptions, limits: ServeOptions, token: str | None
) -> ASGIApp:
    # FastAPI's own pages of docs load their scripts from another site.
    app = FastAPI(title="onelook", version=onelook.__version__, docs_url=None, redoc_url=None)
    pool, usual, waiting = (
        ThreadPoolExecutor(crowd()),
        detector.policy(**asdict(defaults)),
        0,
    )
    for crowded in (False, True):  # so that no client waits for the network to be compiled
        detector.predict(trial_input(detector.model.spec.sizing), usual, crowded)

    def answer(data: bytes, policy: Policy) -> str:
        width, height = picture_size(data)
        if width * height > limits.max_megapixels * 1e6:
            raise HTTPException(413, f"The picture has over {limits.max_megapixels:g} megapixels.")
        return json.dumps(detector.predict(data, policy, crowded=waiting > 1).to_json())

    @app.post(
        "/detect", response_model=Answer, responses=_REFUSALS, openapi_extra={"requestBody": _BODY}
    )
    async def detect(
        request: Request,
        conf: Annotated[float | None, Query(ge=0, le=1, description="The lowest score")] = None,
        iou: Annotated[float | None, Query(ge=0, le=1, description="The IoU of NMS")] = None,
        classes: Annotated[str | None, Query(description="Names to keep, such as cat,dog")] = None,
    ) -> Response:
        """Find the objects in a picture, whose bytes are the body."""
        nonlocal waiting
        _admit(request, token)
        if waiting >= limits.queue:
            raise HTTPException(503, "The queue is full. Try again.", {"Retry-After": "1"})
        classes = classes and ",".join(request.query_params.getlist("classes"))
        asked = {
            k: v for k, v in (("conf", conf), ("iou", iou), ("classes", classes)) if v is not None
        }
        waiting += 1
        try:
            policy = detector.policy(**asdict(defaults) | asked) if asked else usual
            data = await _body(request, limits.max_mb)
            text = await asyncio.get_running_loop().run_in_executor(pool, answer, data, policy)
        except OnelookError as error:
            huge = isinstance(error, PictureError) and "megapixels" in error.reason
            raise HTTPException(413 if huge else 400, str(error)) from None
        finally:
            waiting -= 1
        return Response(text, media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is ready. It needs no token."""
        return {"status": "ok"}

    @app.get("/model")
    async def model(request: Request) -> dict[str, Any]:
        """The model's name, classes and default threshold."""
        _admit(request, token)
        name = detector.model.spec.architecture
        return {"name": name, "classes": detector.classes, "threshold": usual.threshold}

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(render("serve.html", needs_token=bool(token)))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(render("api.html", api=app.openapi(), needs_token=bool(token)))

    app.mount("/static", StaticFiles(packages=[("onelook.web", "static")]))
    return OwnPagesOnly(app, any_host=bool(token))


def _admit(request: Request, token: str | None) -> None:
    given = request.headers.get("authorization", "").encode("latin-1")
    if token and not secrets.compare_digest(given, f"Bearer {token}".encode()):
        raise HTTPException(
            401, "Send the token as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
        )


async def _body(request: Request, most_mb: float) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(400, "Send the picture itself as the body: curl --data-binary @a.jpg")
    too_large, body = HTTPException(413, f"The body is over {most_mb:g} MB."), bytearray()
    if int(request.headers.get("content-length", 0)) > most_mb * 1e6:
        raise too_large
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_mb * 1e6:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The upload broke off, or took too long.") from None
    return bytes(body)
