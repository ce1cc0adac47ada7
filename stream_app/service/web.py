"""/metrics, /healthz and /readyz."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import faust
from faust.web import Request, Response, View
from faust.web.base import BlueprintManager
from prometheus_client import generate_latest

STUCK_AFTER_S = 120
BROKER_LOST_AFTER_S = 10


@dataclass
class Health:
    """A restart cures a stuck batch. It cures no outage, so an outage only makes us unready."""

    has_model: bool = False
    stopping: bool = False
    broker_seen_at: float = -math.inf
    _working_since: float = math.inf

    @contextmanager
    def working(self) -> Iterator[None]:
        self._working_since = time.monotonic()
        try:
            yield
        finally:
            self._working_since = math.inf

    def why_unhealthy(self) -> str | None:
        stuck = time.monotonic() - self._working_since > STUCK_AFTER_S
        return "stuck on a batch" if stuck else None

    def why_unready(self) -> str | None:
        if self.stopping:
            return "stopping"
        if not self.has_model:
            return "no model"
        if time.monotonic() - self.broker_seen_at > BROKER_LOST_AFTER_S:
            return "not reading from Kafka"
        return self.why_unhealthy()


def add_pages(app: faust.App, health: Health) -> None:
    def verdict(view: View, problem: str | None) -> Response:
        return view.text(f"{problem or 'ok'}\n", status=503 if problem else 200)

    async def healthz(view: View, _: Request) -> Response:
        return verdict(view, health.why_unhealthy())

    async def readyz(view: View, _: Request) -> Response:
        return verdict(view, health.why_unready())

    async def metrics(view: View, _: Request) -> Response:
        return view.text(generate_latest().decode())

    app.web.blueprints = BlueprintManager()  # Faust's own pages are about tables: we have none.
    for page in healthz, readyz, metrics:
        app.page(f"/{page.__name__}")(page)
