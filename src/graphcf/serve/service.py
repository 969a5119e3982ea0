"""A `Recommender` as an HTTP app. docs/serving.md has the routes and the limits."""

import threading
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from pydantic import BaseModel, Field, StrictBool, StrictInt, ValidationError

from graphcf.errors import UserError, missing_extra
from graphcf.serve.batching import MOST_SMALL_ROWS, Batches, Rows, rows_from
from graphcf.serve.lists import Repeats
from graphcf.serve.live import LiveModel, Warm
from graphcf.serve.offers import rules_from_texts
from graphcf.serve.recommender import Recommender

try:
    from fastapi import FastAPI, HTTPException, Query, Request
    from fastapi.exceptions import RequestValidationError
    from fastapi.responses import JSONResponse
    from starlette.requests import ClientDisconnect

    from graphcf.serve.access import admit
except ImportError as error:
    raise missing_extra("serve") from error

MOST_BYTES, MOST_IDS, MOST_K, MOST_RULES = 2**21, 50_000, 1000, 100
_NOBODY = ""  # No stored id is empty.

Text = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"\S")]
Id = Text | StrictInt
IdList = Annotated[list[Id], Field(max_length=MOST_IDS, fail_fast=True)]
Pairs = Annotated[list[Text], Field(max_length=MOST_RULES)]


class _Fields(BaseModel, extra="forbid"):
    k: Annotated[int, Field(ge=1, le=MOST_K)] = 10


class _InAQuery(_Fields):
    """Each rule is COLUMN=VALUE, and may be repeated."""

    where: Pairs = []
    most_per: Pairs = []

    def rules(self) -> dict[str, Any]:
        return rules_from_texts(self.where, self.most_per)


class _ForUser(_InAQuery):
    user: Text | None = None
    repeats: Repeats | None = None


class _ForItem(_InAQuery):
    item: Text
    block: Annotated[list[Text], Field(max_length=MOST_RULES)] = []


class _Posted(_Fields):
    """Ids come in lists, and a `Recommender` takes nothing in a list for a path."""

    user: Id | None = None
    basket: IdList | None = None
    history: IdList | None = None
    allow: IdList | None = None
    block: IdList | None = None
    candidates: IdList | None = None
    repeats: Repeats | None = None
    where: Annotated[dict[Text, Id | IdList], Field(max_length=MOST_RULES)] | None = None
    most_per: Annotated[dict[Text, StrictInt], Field(max_length=MOST_RULES)] | None = None
    include_seen: StrictBool = False
    explain: StrictBool = False

    def lists(self, model: Recommender) -> pa.Table:
        user = _NOBODY if self.user is None else self.user
        own = {"history": self.history, "basket": self.basket, "candidates": self.candidates}
        options = self.model_dump(
            include={"allow", "block", "where", "most_per", "repeats", "include_seen", "explain"}
        )
        options |= {name: {user: ids} for name, ids in own.items() if ids is not None}
        return model.recommend([user], self.k, **options)


_POSTED = {"application/json": {"schema": _Posted.model_json_schema()}}


def service(folder: str | Path, token: str | None = None) -> FastAPI:
    """The ASGI app, with its model warm. Without a `token` it answers only under a local name."""
    live, batches = LiveModel(Path(folder)), Batches()

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=live.watch, daemon=True).start()
        yield
        live.stop()

    # Traces and logs of requests would hold users' ids.
    private: Any = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
    app = FastAPI(title="graphcf", lifespan=watching, telemetry=private)

    @app.get("/recommend")
    async def recommend(request: Request, asked: Annotated[_ForUser, Query()]) -> JSONResponse:
        """A user's list, or without a user, an anonymous visitor's."""
        admit(request, token)
        warm, user = live.current, asked.user or _NOBODY
        if not (asked.where or asked.most_per):
            return await _answer(warm, batches.rows(warm, user, asked.k, asked.repeats))

        def lists(model: Recommender) -> pa.Table:
            return model.recommend([user], asked.k, repeats=asked.repeats, **asked.rules())

        return await _answer(warm, rows_from(warm, lists, asked.k <= MOST_SMALL_ROWS))

    @app.post("/recommend", openapi_extra={"requestBody": {"content": _POSTED}})
    async def recommend_with_options(request: Request) -> JSONResponse:
        """A list for a user, a basket or both. The body is JSON, whatever its content type."""
        admit(request, token)
        try:
            posted = _Posted.model_validate_json(body := await _body(request))
        except ValidationError as error:
            return _invalid(error.errors(include_input=False))
        warm, is_small = live.current, len(body) < 1000 and not posted.explain
        return await _answer(warm, rows_from(warm, posted.lists, is_small))

    @app.get("/similar")
    async def similar(request: Request, asked: Annotated[_ForItem, Query()]) -> JSONResponse:
        """The items closest to one."""
        admit(request, token)

        def lists(model: Recommender) -> pa.Table:
            if not model.knows(asked.item):
                raise HTTPException(404, f"The model was not trained on an item '{asked.item}'.")
            return model.similar(asked.item, asked.k, block=asked.block or None, **asked.rules())

        warm = live.current
        return await _answer(warm, rows_from(warm, lists, asked.k <= MOST_SMALL_ROWS))

    @app.get("/health")
    async def health() -> JSONResponse:
        """The live model's version, its age and its log's last day."""
        return JSONResponse(live.health())

    @app.exception_handler(RequestValidationError)
    async def wrong_query(_: Request, error: RequestValidationError) -> JSONResponse:
        return _invalid([each | {"loc": each["loc"][1:]} for each in error.errors()])

    return app


async def _answer(warm: Warm, pending: Awaitable[Rows]) -> JSONResponse:
    try:
        items = [_entry(row) for row in await pending]
    except UserError as error:
        raise HTTPException(400, str(error)) from None
    return JSONResponse({"items": items, "version": warm.model.saved.version})


async def _body(request: Request) -> bytes:
    """FastAPI's own limit would answer in plain text."""
    body, too_large = b"", HTTPException(413, f"The body is over {MOST_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    with suppress(ClientDisconnect):  # Then no one hears that the body is cut short.
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                raise too_large
    return body


def _invalid(errors: Sequence[Any]) -> JSONResponse:
    """One sentence, which never repeats a long input."""
    return JSONResponse(
        {"detail": f"{[*errors[0]['loc'], 'body'][0]!s:.80}: {errors[0]['msg']}"}, 422
    )


def _entry(row: dict[str, Any]) -> dict[str, Any]:
    return {"source": "model"} | {name: value for name, value in row.items() if name != "user"}
