"""Who may use the server."""

import hmac
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.params import Depends as Dependency
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer


def is_loopback(host: str | None) -> bool:
    """By its spelling alone, as the owner of any other name can point it at this machine."""
    with suppress(ValueError):
        return ip_address(host or "").is_loopback
    return host == "localhost"


def token_check(token: str) -> Dependency:
    bearer = Depends(HTTPBearer(auto_error=False))

    async def check(given: Annotated[HTTPAuthorizationCredentials | None, bearer]) -> None:
        # Headers are read as Latin-1, which this undoes.
        if not (given and hmac.compare_digest(given.credentials.encode("latin-1"), token.encode())):
            detail = "send the server's token, as 'Authorization: Bearer TOKEN'"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    return Dependency(check)


def browser_check(on_loopback: bool) -> Dependency:
    """For a server without a token, which any page in the user's browser could otherwise call."""

    async def check(request: Request) -> None:
        if "origin" in request.headers:
            raise HTTPException(403, "web pages may not call a server that has no token")
        if on_loopback and not is_loopback(request.url.hostname):
            raise HTTPException(403, "without a token, call the server as localhost or 127.0.0.1")

    return Dependency(check)
