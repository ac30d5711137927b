"""Receiving a picture. Past a megabyte it waits in a nameless temporary file, not in memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.types import Message

from jddn.server.limits import Limits

_FILE = {"type": "string", "format": "binary"}
OPENAPI_BODY = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {
            "schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
        },
    },
}


@asynccontextmanager
async def uploaded(request: Request, limits: Limits) -> AsyncIterator[BinaryIO]:
    """The raw body, or a form's one file."""
    request = _limited(request, limits.megabytes)
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(limits.upload_seconds):
                if request.headers.get("content-type", "").startswith("multipart/form-data"):
                    form = await stack.enter_async_context(request.form(max_files=1, max_fields=9))
                    upload = _only_file([part for _, part in form.multi_items()])
                else:
                    file = stack.enter_context(SpooledTemporaryFile(1 << 20))  # noqa: SIM115
                    upload = UploadFile(cast(BinaryIO, file))
                    async for chunk in request.stream():
                        await upload.write(chunk)
        except TimeoutError:
            raise HTTPException(408, f"the upload took over {limits.upload_seconds:g} s") from None
        await upload.seek(0)
        yield upload.file


def _only_file(parts: list[UploadFile | str]) -> UploadFile:
    match parts:
        case [UploadFile() as file]:
            return file
    raise HTTPException(400, "a form holds one file and nothing else: options go in the query")


def _limited(request: Request, megabytes: int) -> Request:
    """Unlike the framework's own limit, this one's refusal says what the limit is."""
    received = 0

    def check(size: int) -> None:
        if size > megabytes * 10**6:
            raise HTTPException(413, f"the upload is past the limit of {megabytes} MB")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)
