"""Protect Dask's dashboard with a token that is generated for each run."""

import secrets
from functools import cached_property
from typing import Any

import dask
from distributed import SchedulerPlugin
from tornado import web
from tornado.httputil import HTTPServerRequest

from hankelspan.cluster.workarounds import add_dashboard_pages

_NO_TOKEN = "This dashboard needs its token. Open the whole address that hankelspan printed.\n"


class Dashboard(SchedulerPlugin):
    """A scheduler plugin that requires a token on the HTTP server, or stops it if not `shown`.

    The scheduler must start with no routes. The printed address holds the token. A visit to it sets
    a cookie, which the pages' own requests and websockets then carry. The pages are built on that
    visit, because importing Bokeh would add a second to every run.
    """

    def __init__(self, shown: bool) -> None:
        """Generate the run's token. Unless `shown`, the HTTP server will be stopped at startup."""
        self.shown = shown
        self.token = secrets.token_urlsafe(24)
        self._routes = list(dask.config.get("distributed.scheduler.http.routes"))

    async def start(self, scheduler: Any) -> None:
        """Take over the scheduler's HTTP server, or stop it. Dask calls this at startup."""
        self._scheduler = scheduler
        self.cookie = f"hankelspan-{scheduler.http_server.port}"
        if self.shown:
            scheduler.http_server.request_callback = _CookieRouter(
                [(".*", _LoginHandler)], dashboard=self
            )
        else:
            scheduler.http_server.stop()

    def is_valid_token(self, token: str) -> bool:
        """Return whether `token` is this run's, comparing in constant time."""
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())

    @cached_property
    def pages(self) -> web.Application:
        """The Tornado application with Dask's pages, which is built on first use."""
        return add_dashboard_pages(self._scheduler, self._routes)


class _CookieRouter(web.Application):
    """Routes requests with a valid cookie to Dask's pages, and all others to `_LoginHandler`."""

    def find_handler(self, request: HTTPServerRequest, **keywords: Any) -> Any:
        """Route a request to Dask's pages if its cookie is valid, or else to the login."""
        dashboard = self.settings["dashboard"]
        cookie = request.cookies.get(dashboard.cookie)
        if cookie and dashboard.is_valid_token(cookie.value):
            return dashboard.pages.find_handler(request, **keywords)
        return super().find_handler(request, **keywords)

    def log_request(self, handler: web.RequestHandler) -> None:
        """Log nothing. Tornado would print each refusal, and the token of each visit."""


class _LoginHandler(web.RequestHandler):
    """Exchanges the token in a URL for a cookie."""

    def prepare(self) -> None:
        """Set the cookie and redirect if the query has the right token, or else answer 403."""
        dashboard = self.settings["dashboard"]
        if dashboard.is_valid_token(self.get_query_argument("token", "")):
            self.set_cookie(dashboard.cookie, dashboard.token, httponly=True, samesite="Lax")
            self.redirect("/" + self.request.path.lstrip("/\\"))
        else:
            self.set_status(403)
            self.finish(_NO_TOKEN)
