"""`graphcf serve`: a `Recommender` over HTTP. docs/serving.md has the routes and the limits."""

import ipaddress
import logging
import os
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self

import pyarrow as pa
from pydantic import BaseModel, Field, StrictBool, StrictInt, ValidationError, model_validator

from graphcf.errors import UserError, missing_extra
from graphcf.kernels.threads import one_blas_thread
from graphcf.serve.batching import MOST_SMALL_ROWS, Batches, Rows, rows_from
from graphcf.serve.live import LiveModel
from graphcf.serve.recommender import Recommender

try:
    import uvicorn
    from fastapi import FastAPI, HTTPException, Request
    from fastapi.responses import JSONResponse
    from starlette.requests import ClientDisconnect
except ImportError as error:
    raise missing_extra("serve") from error

log = logging.getLogger(__name__)

TOKEN = "GRAPHCF_TOKEN"
MOST_BYTES, MOST_IDS, MOST_K = 2**21, 50_000, 1000
_NOBODY = ""  # No stored id is empty.

Id = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"\S")] | StrictInt
IdList = Annotated[list[Id], Field(max_length=MOST_IDS, fail_fast=True)]


class _Fields(BaseModel, extra="forbid"):
    k: Annotated[int, Field(ge=1, le=MOST_K)] = 10


class _ForUser(_Fields):
    user: Id


class _ForItem(_Fields):
    item: Id


class _Posted(_Fields):
    """Ids come in lists, and a `Recommender` takes nothing in a list for a path."""

    user: Id | None = None
    basket: IdList | None = None
    allow: IdList | None = None
    block: IdList | None = None
    candidates: IdList | None = None
    include_seen: StrictBool = False
    explain: StrictBool = False

    @model_validator(mode="after")
    def _has_someone(self) -> Self:
        if self.user is None and self.basket is None:
            raise ValueError("give a user, a basket or both")
        return self

    def lists(self, model: Recommender) -> pa.Table:
        user = _NOBODY if self.user is None else self.user
        own = {"history": self.basket, "candidates": self.candidates}
        options = self.model_dump(include={"allow", "block", "include_seen", "explain"})
        options |= {name: {user: ids} for name, ids in own.items() if ids is not None}
        return model.recommend([user], self.k, **options)


def service(folder: str | Path, token: str | None = None) -> FastAPI:
    """The ASGI app, with its model warm. Without a `token` it answers only under a local name."""
    live, batches = LiveModel(Path(folder)), Batches()

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=live.watch, daemon=True).start()
        yield
        live.stop()

    async def answer(pending: Awaitable[Rows]) -> JSONResponse:
        try:
            return JSONResponse({"items": [_entry(row) for row in await pending]})
        except UserError as error:
            raise HTTPException(400, str(error)) from None

    async def recommend(request: Request) -> JSONResponse:
        _admit(request, token)
        if request.method == "POST":
            posted = _parsed(_Posted, body := await _body(request))
            is_small = len(body) < 1000 and not posted.explain
            return await answer(rows_from(live.current, posted.lists, is_small))
        asked = _parsed(_ForUser, dict(request.query_params))
        return await answer(batches.rows(live.current, asked.user, asked.k))

    async def similar(request: Request) -> JSONResponse:
        _admit(request, token)
        asked = _parsed(_ForItem, dict(request.query_params))

        def lists(model: Recommender) -> pa.Table:
            if not model.knows(asked.item):
                raise HTTPException(404, f"The model was not trained on an item '{asked.item}'.")
            return model.similar(asked.item, asked.k)

        return await answer(rows_from(live.current, lists, asked.k <= MOST_SMALL_ROWS))

    async def health(_: Request) -> JSONResponse:
        return JSONResponse({"status": "ok", "version": live.current.version})

    app = FastAPI(lifespan=watching, openapi_url=None)
    app.add_route("/recommend", recommend, ["GET", "POST"])
    app.add_route("/similar", similar, ["GET"])
    app.add_route("/health", health, ["GET"])
    return app


def serve(folder: str | Path, host: str = "127.0.0.1", port: int = 8000) -> None:
    token = os.environ.get(TOKEN, "").strip()
    if not token and not _is_local(host):
        raise UserError(
            f"Lists reveal what people bought, so serving on '{host}' needs a token. Set {TOKEN}, "
            "and have clients send it as 'Authorization: Bearer TOKEN'."
        )
    # Notes of unknown users and items would put ids in the log, once for every request.
    for name in ("recommender", "history", "offers"):
        logging.getLogger(f"graphcf.serve.{name}").setLevel(logging.ERROR)
    app = service(folder, token)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("Serving %s on http://%s:%d", folder, host, listener.getsockname()[1])
    with one_blas_thread():
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _admit(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), token.encode())
        if scheme.lower() != "bearer" or not is_right:
            raise HTTPException(401, "Send the bearer token.", {"WWW-Authenticate": "Bearer"})
        return
    # A web page could otherwise point its own name at this machine, and read the lists.
    host = request.headers.get("host", "localhost")
    if not _is_local(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]):
        raise HTTPException(403, f"Under any but a local host name, the service needs {TOKEN}.")


async def _body(request: Request) -> bytes:
    body, too_large = b"", HTTPException(413, f"The body is over {MOST_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    with suppress(ClientDisconnect):  # Then no one hears that the body is cut short.
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                raise too_large
    return body


def _parsed[Parsed: _Fields](kind: type[Parsed], given: bytes | dict[str, str]) -> Parsed:
    try:
        if isinstance(given, bytes):
            return kind.model_validate_json(given)
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise HTTPException(422, f"{[*first['loc'], 'body'][0]!s:.80}: {first['msg']}") from None


def _entry(row: dict[str, Any]) -> dict[str, Any]:
    return {"source": "model"} | {name: value for name, value in row.items() if name != "user"}
