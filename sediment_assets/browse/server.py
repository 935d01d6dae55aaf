"""Serve the pages on loopback, to this user's own browser and to no other site's page."""

import logging
import os
import re
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlencode

import uvicorn
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sediment_assets.browse import reasons, search, sessions
from sediment_assets.browse.pages import PAGES, Context, session
from sediment_assets.browse.view import NotFound, View, state_of
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.outcomes.edit_outcomes import OUTCOMES
from sediment_resources.errors import ResourceError

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
CONNECTIONS = Path("/proc/net/tcp"), Path("/proc/net/tcp6")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
Page = Callable[[View, QueryParams], Context]
log = logging.getLogger("sediment")


def address(path: str, **parameters: Any) -> str:
    """Ids go in the query, since a browser would take one such as `..` in a path for a step."""
    query = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def _from_another_user(request: Request) -> bool:
    """A lakehouse is its owner's, and loopback is everyone's. Only Linux tells whose a connection is."""
    if not (request.client and (server := request.scope["server"])):
        return False
    row = rf":{request.client.port:04X} \w*0100007F:{server[1]:04X}(?: +\S+){{4}} +(\d+)"
    owners = {int(uid) for table in filter(Path.exists, CONNECTIONS) for uid in re.findall(row, table.read_text())}
    return not owners <= {os.geteuid(), 0}


def _refusal(request: Request) -> str | None:
    host, headers = request.headers.get("host", ""), request.headers
    if not _LOOPBACK.fullmatch(host):  # a site may point its own name at this machine
        return f"This page is served under {HOST} and localhost alone."
    own = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return "This page does not answer another site. Paste its address into the address bar."
    return "This page is served only to the user who started it." if _from_another_user(request) else None


async def _guard(request: Request, respond: RequestResponseEndpoint) -> Response:
    response = PlainTextResponse(refusal, 403) if (refusal := _refusal(request)) else await respond(request)
    response.headers.update(HEADERS)
    return response


class Site:
    """Makes one page at a time, from the newest build."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, Lock()
        self._view: View | None = None
        loader = PackageLoader(__package__)
        self._templates = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        self._templates.globals |= {"address": address, "OUTCOMES": OUTCOMES, "WORTH": sessions.WORTH}
        self._templates.globals |= {"meaning_of": reasons.meaning_of}
        self._templates.filters["without_secrets"] = partial(without, rule=secrets)
        routes = [Route(path, self._endpoint(page)) for path, page in PAGES.items()]
        static = Mount("/static", StaticFiles(packages=[(__package__, "static")]))
        self.app = Starlette(routes=[*routes, static], middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)])

    def view(self) -> View:
        if self._view is None or self._view.state != state_of(self.store):
            self._view = None  # what it holds goes, even if no other can be opened
            self._view = View(self.store)
        return self._view

    def warm(self) -> None:
        """Work out what all pages share, so that the first is as quick as the rest."""
        log.info("reading the sessions of build %s", (view := self.view()).record.build_id)
        search.index(view)
        for session_id in sessions.sessions(view).sort("calls")["session_id"][:1]:
            session(view, QueryParams(id=session_id))

    def _context(self, page: Page, asked: QueryParams) -> Context:
        try:
            return page(view := self.view(), asked) | {"view": view}
        except FileNotFoundError:  # gc has merged the files that the view knew
            self._view = None
            return page(view := self.view(), asked) | {"view": view}

    def _endpoint(self, page: Page) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            with self._lock:
                try:
                    name, status, context = page.__name__, 200, self._context(page, request.query_params)
                except (InputError, ResourceError) as error:
                    status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 503
                    name, context = "error", {"error": str(error), "view": None}
                html = self._templates.get_template(f"{name}.html").render(context, asked=request.query_params)
            return HTMLResponse(unescape(html).encode(errors="replace"), status)

        return respond


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"port {port} cannot be used: {os.strerror(error.errno or 0)}; give another with --port"
        ) from None


def serve(site: Site, listener: socket.socket) -> None:
    """Until it is interrupted."""
    options = uvicorn.Config(site.app, log_level="warning", lifespan="off", ws="none", proxy_headers=False)
    uvicorn.Server(options).run([listener])
