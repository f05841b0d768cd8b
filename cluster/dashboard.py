"""Dask's dashboard, which answers only to the run's token."""

import secrets
from functools import cache, cached_property
from typing import Any

import dask
from distributed import SchedulerPlugin
from tornado import web
from tornado.httputil import HTTPServerRequest

_ROWS = 8  # of progress bars in a column
_NO_TOKEN = "This dashboard needs its token. Open the whole address that hankelspan printed.\n"


class Dashboard(SchedulerPlugin):
    """Guards the HTTP server of a scheduler that starts with no routes, or closes it.

    The printed address holds the token. A visit to it sets a cookie, which the pages' own requests
    and websockets then carry. The pages are built on that visit, because loading Bokeh would add a
    second to every run.
    """

    def __init__(self, shown: bool) -> None:
        self.shown, self.token = shown, secrets.token_urlsafe(24)
        self._routes = list(dask.config.get("distributed.scheduler.http.routes"))

    async def start(self, scheduler: Any) -> None:
        self._scheduler, self.cookie = scheduler, f"hankelspan-{scheduler.http_server.port}"
        if self.shown:
            scheduler.http_server.request_callback = _Gate([(".*", _Entrance)], dashboard=self)
        else:
            scheduler.http_server.stop()

    def admits(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(errors="replace"), self.token.encode())

    @cached_property
    def pages(self) -> web.Application:
        from distributed.dashboard.scheduler import connect
        from distributed.http.utils import get_handlers

        application: web.Application = self._scheduler.http_application
        application.add_handlers(".*", get_handlers(self._scheduler, self._routes))
        _order_bars()
        connect(application, self._scheduler.http_server, self._scheduler)
        return application


class _Gate(web.Application):
    """Passes a request that has the cookie on to Dask's pages, and any other to the entrance."""

    def find_handler(self, request: HTTPServerRequest, **keywords: Any) -> Any:
        dashboard = self.settings["dashboard"]
        cookie = request.cookies.get(dashboard.cookie)
        if cookie and dashboard.admits(cookie.value):
            return dashboard.pages.find_handler(request, **keywords)
        return super().find_handler(request, **keywords)

    def log_request(self, handler: web.RequestHandler) -> None:
        """Tornado would print each refusal, and the token of each visit."""


class _Entrance(web.RequestHandler):
    def prepare(self) -> None:
        dashboard = self.settings["dashboard"]
        if dashboard.admits(self.get_query_argument("token", "")):
            self.set_cookie(dashboard.cookie, dashboard.token, httponly=True, samesite="Lax")
            self.redirect("/" + self.request.path.lstrip("/\\"))
        else:
            self.set_status(403)
            self.finish(_NO_TOKEN)


@cache
def _order_bars() -> None:
    """Dask sorts its progress bars by size, and has no setting for it. Bars named as ours are,
    such as `97_leaf`, are moved into the order of the run and labelled by their stage alone."""
    from distributed.dashboard.components import scheduler

    by_size: Any = scheduler.progress_quads  # type: ignore[attr-defined]

    def in_order(counts: dict[str, dict[str, int]]) -> Any:
        bars = by_size(counts)
        names = bars["name"]
        if not all(name.partition("_")[0].isdigit() for name in names):
            return bars
        for place, name in enumerate(sorted(names, reverse=True)):
            bar, (column, row) = names.index(name), divmod(place, _ROWS)
            shift = column - bars["left"][bar]
            for field in bars:
                if field in ("left", "right") or field.endswith("-loc"):
                    bars[field][bar] += shift
            bars["top"][bar], bars["bottom"][bar] = -row, -row - 0.8
            bars["show-name"][bar] = name.partition("_")[2]
        return bars

    scheduler.progress_quads = in_order  # type: ignore[attr-defined,assignment]
