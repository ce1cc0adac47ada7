"""Reading a site's plan and its images, which the survey's routes change, and its tags' errors."""

import asyncio
from http import HTTPStatus

from fastapi import Request, Response
from pydantic import Field

from stream_app.registry.fixed_tag_errors import FixedTagReport
from stream_app.registry.fixed_tags import FixedTags
from stream_app.registry.fleet import DRIFT_DAYS
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import ImageId, SitePlan
from wayfix.api.http.errors import RequestError
from wayfix.api.http.openapi import ImageFile
from wayfix.api.http.parameters import OfSite
from wayfix.api.http.routing import Routes, json_response
from wayfix.api.images import IMAGE_HEADERS
from wayfix.api.tokens import TokenScope


class OfImage(OfSite):
    id: ImageId


class LastDays(OfSite):
    days: int = Field(default=DRIFT_DAYS, ge=1, le=DRIFT_DAYS)
    """How many days to give, up to today."""


def add_routes(routes: Routes, plans: SitePlans, fixed_tags: FixedTags) -> None:
    @routes.with_parameters(
        "/v1/sites/{site}/fixed-tags", [TokenScope.READ], LastDays, FixedTagReport
    )
    async def get_fixed_tags(_: Request, asked: LastDays) -> Response:
        """The errors of the fixed tags in a site's plan, by day, and which of them look moved."""
        return json_response(await asyncio.to_thread(fixed_tags.report, asked.site, asked.days))

    @routes.with_parameters("/v1/sites/{site}/plan", [TokenScope.READ], OfSite, SitePlan)
    async def get_plan(_: Request, asked: OfSite) -> Response:
        """A site's floors, zones, anchors and fixed tags. With none yet, its revision is 0."""
        return json_response(await asyncio.to_thread(plans.get, asked.site))

    @routes.with_parameters(
        "/v1/sites/{site}/plan/images/{id}", [TokenScope.READ], OfImage, ImageFile
    )
    async def get_plan_image(_: Request, asked: OfImage) -> Response:
        """The image of a floor in the site's plan."""
        plan = await asyncio.to_thread(plans.get, asked.site)
        if not (image := plan.images.get(asked.id)):
            raise RequestError(HTTPStatus.NOT_FOUND, "the site's plan has no such image")
        content = await asyncio.to_thread(plans.image, asked.site, asked.id)
        return Response(content, headers=IMAGE_HEADERS, media_type=image.media_type)
