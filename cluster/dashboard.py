"""Dask's dashboard, built on its first visit: loading Bokeh would add a second to every run."""

from typing import Any

from tornado import web


def serve_on_demand(scheduler: Any) -> None:
    """For a scheduler that was started with `dashboard=False`."""
    application = scheduler.http_application

    class FirstVisit(web.RequestHandler):
        def get(self) -> None:
            from distributed.dashboard.scheduler import connect

            if waiting in application.applications:
                application.applications.remove(waiting)
                connect(application, scheduler.http_server, scheduler)
            self.redirect("/" + (self.request.uri or "").lstrip("/\\"))

    waiting = web.Application([(r".*", FirstVisit)])
    application.add_application(waiting)
