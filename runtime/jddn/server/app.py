"""The routes."""

import asyncio
import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from jddn.cli.common import say
from jddn.derainer import Derainer
from jddn.errors import InferenceError, JddnError
from jddn.jobs.options import Options
from jddn.jobs.photo import clean_picture
from jddn.jobs.plan import picture_format
from jddn.jobs.worker import explain
from jddn.media import pictures
from jddn.models.contract import CLEAN
from jddn.server.access import browser_check, token_check
from jddn.server.limits import Limits
from jddn.server.scheduling import Scheduler
from jddn.server.uploads import OPENAPI_BODY, uploaded
from jddn.version import __version__

Format = StrEnum("Format", [suffix[1:] for suffix in pictures.FORMATS])  # type: ignore[misc]


class Choices(BaseModel, extra="forbid"):
    strength: float = Field(1.0, ge=0, le=1, description="A blend from the input to the result.")
    keep_mist: bool = Field(False, description="Remove the streaks only.")
    format: Format | None = Field(None, description="By default, the picture's own.")


class Health(BaseModel):
    model: str
    provider: str
    precision: str
    version: str
    queued: int
    limits: Limits


class Refusal(BaseModel):
    detail: str = Field(description="One line that names the cause.")


def create_app(
    derainer: Derainer, options: Options, limits: Limits, token: str | None, on_loopback: bool
) -> FastAPI:
    app = FastAPI(
        title="JDDN",
        version=__version__,
        docs_url=None,  # both pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        dependencies=[] if token else [browser_check(on_loopback)],
        exception_handlers={RequestValidationError: _refuse_query},
    )
    scheduler = Scheduler(limits.queue)
    # All cores answer a lone client soonest, and a core to each picture serves a crowd fastest.
    on_cpu = derainer.provider == "cpu"
    for_crowds = replace(options, provider="cpu").open_derainer(threads=1) if on_cpu else derainer

    @app.get("/health")
    async def health() -> Health:
        """What the server runs, and its limits."""
        return Health(
            model=Path(options.model).name,
            provider=derainer.provider,
            precision=derainer.precision,
            version=__version__,
            queued=scheduler.length,
            limits=limits,
        )

    @app.post(
        "/derain",
        dependencies=[token_check(token)] if token else [],
        response_class=Response,
        responses={
            200: {"content": {"image/*": {}}},
            **{status: {"model": Refusal} for status in (400, 401, 403, 408, 413, 422, 500, 503)},
        },
        openapi_extra={"requestBody": OPENAPI_BODY},
    )
    async def derain(request: Request, choices: Annotated[Choices, Query()]) -> Response:
        """Remove rain and mist from a picture, keeping its format and metadata."""
        chosen = replace(options, **choices.model_dump(mode="json"))
        try:
            with scheduler.place():
                async with uploaded(request, limits) as file:
                    pixels = await asyncio.to_thread(_count_pixels, file, limits.megapixels)
                    async with scheduler.turn(pixels) as crowded:
                        if await request.is_disconnected():
                            raise ClientDisconnect
                        model = for_crowds if crowded else derainer
                        return await scheduler.run(_clean, file, model, chosen)
        except HTTPException:
            raise
        except Exception as error:
            raise _as_refusal(error) from error

    return app


def _count_pixels(file: BinaryIO, limit: int) -> int:
    height, width = pictures.measure(file)
    if height * width > limit * 10**6:
        raise pictures.TooLargeError(f"{width}×{height} is past the limit of {limit} megapixels")
    return height * width


def _clean(file: BinaryIO, derainer: Derainer, options: Options) -> Response:
    file.seek(0)
    files, findings = clean_picture(file.read(), picture_format(None, options), derainer, options)
    if findings.truncated:
        raise JddnError("the picture is truncated, or too damaged to be read whole")
    headers = {"JDDN-Rain": f"{findings.rain:.6f}", "JDDN-Mist": f"{findings.mist:.6f}"}
    if findings.notices:
        headers["JDDN-Notices"] = json.dumps(findings.notices)
    media_type = f"image/{pictures.format_of(files[CLEAN]).lower()}"
    return Response(files[CLEAN], headers=headers, media_type=media_type)


async def _refuse_query(_: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    raise HTTPException(422, f"{first['loc'][-1]}: {first['msg']}")


def _as_refusal(error: Exception) -> HTTPException:
    match error:
        case ClientDisconnect():
            return HTTPException(400, "the client left")
        case pictures.TooLargeError():
            return HTTPException(413, str(error))
        case JddnError() if not isinstance(error, InferenceError):
            return HTTPException(422, str(error))
    say(explain(error))
    return HTTPException(500, explain(error))
