"""Who may have lists: a client with the token or, if there is none, one on this machine."""

import ipaddress
import secrets

from fastapi import HTTPException, Request

TOKEN = "GRAPHCF_TOKEN"
_PROXY_HEADERS = b"x-forwarded-", b"forwarded", b"x-real-ip", b"via"


def is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def admit(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = secrets.compare_digest(given.strip().encode("latin-1"), token.encode())
        if scheme.lower() != "bearer" or not is_right:
            raise HTTPException(401, "Send the bearer token.", {"WWW-Authenticate": "Bearer"})
        return
    # A web page could otherwise point its own name at this machine, and read the lists.
    host = request.headers.get("host", "localhost")
    if not is_local(host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]):
        raise HTTPException(403, f"Under any but a local host name, the service needs {TOKEN}.")
    if any(name.startswith(_PROXY_HEADERS) for name, _ in request.headers.raw):
        raise HTTPException(403, f"Behind a proxy, the service needs {TOKEN}.")
