"""/metrics, /healthz and /readyz."""

import faust
from faust.web import Request, Response, View
from faust.web.base import BlueprintManager
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_app.service.health import Health


def add_pages(app: faust.App, health: Health) -> None:
    def respond(view: View, problem: str | None) -> Response:
        return view.text(f"{problem or 'ok'}\n", status=503 if problem else 200)

    async def healthz(view: View, _: Request) -> Response:
        return respond(view, health.why_unhealthy())

    async def readyz(view: View, _: Request) -> Response:
        return respond(view, health.why_unready())

    async def metrics(view: View, _: Request) -> Response:
        return view.bytes(generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app.web.blueprints = BlueprintManager()  # Faust's own pages are about tables: we have none.
    for page in healthz, readyz, metrics:
        app.page(f"/{page.__name__}")(page)
