"""`graphcf serve`: the service on a port, with a limit on every wait."""

import asyncio
import logging
import os
import socket
from pathlib import Path
from typing import Any

from graphcf.errors import UserError, missing_extra
from graphcf.kernels.threads import one_blas_thread
from graphcf.serve.service import service

try:
    import uvicorn
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

    from graphcf.serve.access import TOKEN, is_local
except ImportError as error:
    raise missing_extra("serve") from error

log = logging.getLogger(__name__)

REQUEST_SECONDS, SHUTDOWN_SECONDS = 10.0, 3


def serve(folder: str | Path, host: str = "127.0.0.1", port: int = 8000) -> None:
    token = os.environ.get(TOKEN, "").strip()
    if not token and not is_local(host):
        raise UserError(
            f"Lists reveal what people bought, so serving on '{host}' needs a token. Set {TOKEN}, "
            "and have clients send it as 'Authorization: Bearer TOKEN'."
        )
    # Notes of unknown items would come once for every request.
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
    quiet: dict[str, Any] = {"log_level": "warning", "access_log": False}
    config = uvicorn.Config(app, http=_Timed, timeout_graceful_shutdown=SHUTDOWN_SECONDS, **quiet)
    with one_blas_thread():
        uvicorn.Server(config).run([listener])


class _Timed(HttpToolsProtocol):
    """Closes a connection whose request is not whole in time. uvicorn times only idle ones."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._wait_for_request()

    def data_received(self, data: Any) -> None:
        self._wait_for_request()
        super().data_received(data)

    def on_message_complete(self) -> None:
        self._stop_waiting()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _wait_for_request(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(
            REQUEST_SECONDS, self.transport.close
        )

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None
