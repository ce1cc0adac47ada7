"""The survey page, and its routes. Each needs the scope `admin`."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from schemas.scan import Name
from schemas.times import MAX_CLOCK_LEAD_MS, now_ms
from stream_app.errors import ConflictError, InputError
from stream_app.registry import Registry
from stream_app.registry.forgotten import ForgottenDevices, digest_of
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import PlanImage, SitePlan, ZoneName
from stream_app.settings import Settings
from wayfix.api.http.errors import RequestError
from wayfix.api.http.openapi import ImageFile
from wayfix.api.http.pages import add_page
from wayfix.api.http.parameters import OfSite, Parameters, body_of
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.images import checked_image
from wayfix.api.survey.anchors import HeardAnchors
from wayfix.api.survey.coverage import Coverage
from wayfix.api.survey.heard import LOOK_BACK_MS, HeardDevice
from wayfix.api.survey.joining import WalkState
from wayfix.api.survey.listening import Listening
from wayfix.api.survey.training import Training, TrainingState
from wayfix.api.survey.walk import Walk
from wayfix.api.tokens import TokenScope

if TYPE_CHECKING:
    from wayfix.api.survey.labels import SurveyLabels

MAX_IMAGE_BYTES = 20 * 1024 * 1024
"""A phone's photograph is a quarter of this."""
MAX_PLAN_BYTES = 8 * 1024 * 1024
"""Room for every anchor, and for every zone to have a dozen corners."""
MAX_WALK_BYTES = 1024 * 1024
"""Room for every tap to name a long zone."""
WALK_OPEN_FOR_MS = 6 * 24 * 3600_000
"""A phone may be put away for days with taps unsent. The scans topic keeps a week by default."""
ADMIN = [TokenScope.ADMIN]

WalkId = Annotated[str, Field(pattern=r"^[a-z0-9]{8,32}$")]


class DeviceSearch(Parameters):
    q: Name = ""
    """Part of a device's id, in any case."""
    site: Name | None = None
    """Its devices come first, so that other sites' do not crowd them out."""


class AnchorSearch(OfSite):
    device_id: Name | None = None
    """A device that is held up to the anchor which is looked for."""


class PlanChange(OfSite):
    renamed: ZoneName | None = None
    """A zone's old name. The labels that have it get the name in `to`."""
    to: ZoneName | None = None


class OfWalk(OfSite):
    walk: WalkId
    """Any id that the site's other walks do not have."""


class CoverageQuestion(OfSite):
    without: WalkId | None = None
    """A walk to leave out."""


class SurveyChoices(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    now_ms: int
    default_site: str
    sites: list[str]
    """Those that have a plan or a live version."""
    devices: list[HeardDevice]
    """Up to 100 of those heard in the last ten minutes, the latest first."""
    devices_by_site: dict[str, int]
    """How many were heard in all."""


def add_routes(routes: Routes, settings: Settings) -> list[Coroutine[Any, Any, NoReturn]]:
    """Gives what must run for as long as they are served."""
    listening, training = Listening(settings), Training(settings)
    add_page(routes.app, "/survey", Path(__file__).with_name("static"))
    _add_plan_routes(routes, settings)
    _add_listening_routes(routes, settings, listening)
    _add_walk_routes(routes, settings, listening)
    _add_training_routes(routes, training)
    return [listening.run(), training.run()]


def _add_plan_routes(routes: Routes, settings: Settings) -> None:
    plans, labels, path = SitePlans(settings), _lazy_labels(settings), "/v1/sites/{site}/plan"

    @routes.with_body("PUT", path, PlanChange, SitePlan, SitePlan, most_bytes=MAX_PLAN_BYTES)
    async def put_plan(asked: PlanChange, body: bytes) -> Response:
        """Replaces the revision of the plan that the body names, or makes the site."""
        plan = await asyncio.to_thread(body_of, body, SitePlan)
        if (asked.renamed is None) != (asked.to is None):
            raise RequestError.bad("renamed and to go together")
        renamed = {asked.renamed: asked.to} if asked.renamed and asked.to else {}
        return await _replied(lambda: labels().change_plan(asked.site, plan, renamed))

    @routes.with_body(
        "POST", f"{path}/images", OfSite, ImageFile, PlanImage, most_bytes=MAX_IMAGE_BYTES
    )
    async def add_plan_image(asked: OfSite, body: bytes) -> Response:
        """Stores a PNG, JPEG, WebP or SVG image, for a floor in the plan to name within an hour."""
        try:
            image = await asyncio.to_thread(checked_image, body)
        except InputError as error:
            raise RequestError.bad(f"the file {error}") from None
        await asyncio.to_thread(plans.add_image, asked.site, body)
        return json_response(image)


def _add_listening_routes(routes: Routes, settings: Settings, listening: Listening) -> None:
    live, planned = Registry(settings).wanted_mirror(), SitePlans(settings).revisions_mirror()
    forgotten = ForgottenDevices(settings)

    @routes.with_parameters("/v1/survey", ADMIN, DeviceSearch, SurveyChoices)
    async def list_survey_choices(_: Request, asked: DeviceSearch) -> Response:
        """The sites, and the devices that could be carried."""
        asked_ms, devices = now_ms(), await listening.devices()
        since_ms = asked_ms - LOOK_BACK_MS
        heard, counts = devices.since(since_ms, asked.q, asked.site), devices.counts_since(since_ms)

        def choices() -> SurveyChoices:
            until_ms = forgotten.since(since_ms)
            return SurveyChoices(
                default_site=settings.default_site,
                sites=sorted({*live.current(), *planned.current()}),
                devices=[
                    one
                    for one in heard
                    if one.last_heard_ms > until_ms.get(digest_of(one.device_id), 0)
                ],
                devices_by_site=counts,
                now_ms=_midway_from(asked_ms),
            )

        return await _replied(choices)

    @routes.with_parameters("/v1/sites/{site}/heard", ADMIN, AnchorSearch, HeardAnchors)
    async def list_heard_anchors(_: Request, asked: AnchorSearch) -> Response:
        """What the site's devices have heard in the last ten minutes, to be placed as anchors."""
        return json_response(await listening.anchors(asked.site, asked.device_id))


def _add_walk_routes(routes: Routes, settings: Settings, listening: Listening) -> None:
    labels, path = _lazy_labels(settings), "/v1/sites/{site}/walks/{walk}"

    @routes.with_body("PUT", path, OfWalk, Walk, WalkState, most_bytes=MAX_WALK_BYTES)
    async def put_walk(asked: OfWalk, body: bytes) -> Response:
        """Labels the device's scans by the taps. The body is the whole walk, each time."""
        asked_ms, walk = now_ms(), body_of(body, Walk)
        if walk.ended_ms > asked_ms + MAX_CLOCK_LEAD_MS:
            raise RequestError.bad("the walk is in the future: give times by the server's clock")
        if walk.started_ms < asked_ms - WALK_OPEN_FOR_MS:
            raise RequestError(HTTPStatus.GONE, "the walk is too old to be changed")
        heard = await listening.scans_of(walk.device_id, asked.site, walk.started_ms)

        def recorded() -> WalkState:
            joined, is_stored = labels().record(asked.site, asked.walk, walk, heard)
            return joined.state(_midway_from(asked_ms), is_stored=is_stored)

        return await _replied(recorded)

    @routes.with_parameters(path, ADMIN, OfWalk, Coverage, method="DELETE")
    async def delete_walk(_: Request, asked: OfWalk) -> Response:
        """Removes a walk's labels, and gives the coverage that is left."""
        return await _replied(lambda: labels().delete_walk(asked.site, asked.walk))

    @routes.with_parameters("/v1/sites/{site}/coverage", ADMIN, CoverageQuestion, Coverage)
    async def get_coverage(_: Request, asked: CoverageQuestion) -> Response:
        """Where the site has labels, and its walks."""
        return await _replied(lambda: labels().coverage(asked.site, asked.without))


def _add_training_routes(routes: Routes, training: Training) -> None:
    path = "/v1/sites/{site}/training"

    @routes.with_parameters(
        path, ADMIN, OfSite, TrainingState, method="POST", status=HTTPStatus.ACCEPTED
    )
    async def start_training(_: Request, asked: OfSite) -> Response:
        """Trains on the site's labels, and makes the result live if it passes the gate."""
        await training.start(asked.site)
        return json_response(await training.state(asked.site), HTTPStatus.ACCEPTED)

    @routes.with_parameters(path, ADMIN, OfSite, TrainingState)
    async def get_training(_: Request, asked: OfSite) -> Response:
        """How far the site's training has come, or how its last one ended."""
        return json_response(await training.state(asked.site))


def _lazy_labels(settings: Settings) -> Callable[[], "SurveyLabels"]:
    @cache
    def labels() -> "SurveyLabels":
        from wayfix.api.survey.labels import SurveyLabels  # noqa: PLC0415 - It loads Arrow.

        return SurveyLabels(settings)

    return labels


async def _replied(work: Callable[[], BaseModel]) -> Response:
    try:
        return json_response(await asyncio.to_thread(work))
    except ConflictError as error:
        raise RequestError(HTTPStatus.CONFLICT, str(error)) from None
    except InputError as error:
        raise RequestError.bad(str(error)) from None
    except OSError as error:
        detail = f"the labels cannot be used ({error.strerror}): see WAYFIX_LABELS_DIR"
        raise RequestError.unavailable(detail) from None


def _midway_from(asked_ms: int) -> int:
    """A client takes the server's time to be that of the middle of its request."""
    return (asked_ms + now_ms()) // 2
