"""Counts views under gunicorn's forked workers: gunicorn -c server.py "server:Application()"

GET /<sqid> counts a view of that post. The files views.counter and views.db are in the working folder.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

import idtally

preload_app = True


class Application:
    def __init__(self) -> None:
        # Made once, before the fork; every worker goes on using them.
        self.sqids = idtally.Sqids()
        self.snowflake = idtally.Snowflake(int(os.environ["WORKER_NUMBER"]))
        self.counter = idtally.Counter("views.counter")

    def __call__(self, request: dict[str, str], respond: Callable[..., object]) -> list[bytes]:
        try:
            post = self.sqids.decode(request["PATH_INFO"][1:])
        except idtally.Error:
            respond("404 Not Found", [])
            return []
        self.counter.add(post)
        respond("200 OK", [("Content-Type", "application/json")])
        view = {"uuid": idtally.uuid7(), "snowflake": str(self.snowflake.next()), "pid": os.getpid()}
        return [json.dumps(view).encode()]


def post_worker_init(worker: Any) -> None:
    """Stores and flushers do not cross fork. One worker's flusher drains; another takes over if it dies."""
    worker.flusher = idtally.Flusher(worker.wsgi.counter, idtally.SqliteStore("views.db"), interval_ms=100)


def worker_exit(server: Any, worker: Any) -> None:
    if hasattr(worker, "flusher"):  # the master calls this too, for a worker that is already gone
        worker.flusher.close()
