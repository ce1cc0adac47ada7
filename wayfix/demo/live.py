"""The demo that stays up: all of Wayfix, with trolleys to watch and a site to survey."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path

from schemas import Event, EventKind
from schemas.times import now_ms
from stream_app.engine.model.files import Model
from stream_app.errors import ungrouped_errors
from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.registry import Registry
from stream_app.registry.plans import SitePlans
from stream_app.registry.walks import Walks
from stream_app.settings import Settings
from stream_app.text import printable
from trainer.labels.store import LabelStore
from trainer.releases import promotion
from trainer.surveys.simulation import SCAN_INTERVAL_S
from trainer.surveys.survey import Survey
from wayfix.demo.building import DemoBuilding, Location
from wayfix.demo.tag import LONGEST_LEG_MS, PRACTICE_SITE, TAG, PracticeTag
from wayfix.stack.installation import Installation

TROLLEY_FLOORS = (0, 0, 0, 0, 0, 0, 1, 1, 2, 2)
"""Of each trolley. The map opens on the ground floor, so most are there."""
LONGEST_STOP_S = 60
"""In a room. With the walk there, about half of the trolleys are moving at any time."""
TAP_POLL_S = 0.1
"""Only the latest tap can be read, so this is shorter than the time between two."""
EVENTS_ON_SCREEN = 20
"""After so many, the addresses have scrolled away, and are given again."""
HAPPENINGS = {
    EventKind.ENTERED: "entered",
    EventKind.SILENT: "went silent in",
    EventKind.BACK: "is heard again in",
}
"""Each `left` comes with an `entered`, so it would only double the lines."""
WELCOME = """
The live map is at {address} (Ctrl-C ends the demo, and erases its data).
It shows {trolleys} simulated trolleys that go from room to room.

Try a survey at {address}/survey?site={site}
That site is the same building, with no model yet. Choose the device {tag}, which is
simulated, and is wherever you say that you are:
  - Stand: it jumps to each spot that you tap.
  - Room: it moves about in the room that you pick.
  - Walk: it cannot know where you are heading. So it is silent until your next tap, for
    up to {leg_s} s, and then sends what it would have heard on the straight line there.
Survey a few rooms, at several spots in each, and press Train. The tag then goes between the
places that you surveyed. If its way crosses rooms that you did not, it is badly placed there.

Events, as they happen:"""


def run_live(
    folder: Path, building: DemoBuilding, survey: Survey, model: Model, say: Callable[[str], None]
) -> None:
    installation = Installation(folder, host=None, port=0)
    with installation.running(0, 0, announce=False) as address:
        settings = installation.servers.settings()
        _set_up_sites(settings, building, survey, model)
        names = {"address": address, "site": PRACTICE_SITE, "tag": TAG}
        say(WELCOME.format(**names, trolleys=len(TROLLEY_FLOORS), leg_s=LONGEST_LEG_MS // 1000))

        async def simulate() -> None:
            with ungrouped_errors():
                async with Sender.connected(settings) as sender, asyncio.TaskGroup() as tasks:
                    tasks.create_task(_move_trolleys(settings, sender, building))
                    tasks.create_task(_follow_visitor(settings, sender, building))
                    tasks.create_task(_tell_events(settings, address, say))
                    while True:
                        installation.check()
                        await asyncio.sleep(1)

        asyncio.run(simulate())


def _set_up_sites(settings: Settings, building: DemoBuilding, survey: Survey, model: Model) -> None:
    plans, site = SitePlans(settings), settings.default_site
    for name in site, PRACTICE_SITE:
        plans.add_image(name, building.rooms.svg())
        plans.put(name, building.plan)
    store = LabelStore(settings.labels_dir, site)
    with store.locked():
        store.add(survey, "the demo's simulated survey", even_if_removed=False)
    promotion.promote(settings, site, promotion.publish(settings, site, model))


def trolley_tours(building: DemoBuilding) -> dict[str, Iterator[Location]]:
    tours = {}
    for number, floor in enumerate(TROLLEY_FLOORS, 1):
        stops = [room.centre for room in building.rooms.rooms if room.floor == floor]
        start = Location(*stops[building.rng.integers(len(stops))], floor)
        tours[f"trolley-{number}"] = building.tour(start, stops, SCAN_INTERVAL_S, LONGEST_STOP_S)
    return tours


async def _move_trolleys(settings: Settings, sender: Sender, building: DemoBuilding) -> None:
    tours = trolley_tours(building)
    for device, tour in cycle(tours.items()):
        await sender.send(
            settings.scans, [building.scan(settings.default_site, device, next(tour))]
        )
        await asyncio.sleep(SCAN_INTERVAL_S / len(tours))


async def _follow_visitor(settings: Settings, sender: Sender, building: DemoBuilding) -> None:
    walks, plans, registry = Walks(settings), SitePlans(settings), Registry(settings)
    tag = PracticeTag(building, now_ms())
    while True:
        if tap := walks.latest_tap(PRACTICE_SITE, TAG):
            tag.note(tap)
            tag.plan = plans.get(PRACTICE_SITE)
        tag.has_model = registry.active(PRACTICE_SITE) is not None
        await sender.send(settings.scans, tag.scans_due(now_ms()))
        await asyncio.sleep(TAP_POLL_S)


async def _tell_events(settings: Settings, address: str, say: Callable[[str], None]) -> None:
    consumer, told, heard = new_consumer(settings, group=None), count(1), {TAG}
    consumer.subscribe([settings.events])
    async with reading_with(consumer):
        async for record in consumer:
            event = Event.model_validate_json(record.value)
            # Each trolley's first would come at once, and push the instructions off the screen.
            is_first, heard = event.device_id not in heard, heard | {event.device_id}
            if not is_first and (happening := HAPPENINGS.get(event.kind)):
                words = f"{event.device_id} {happening} {event.zone or 'no zone'}"
                say(f"{event.time.astimezone():%H:%M:%S}  {printable(words)}")
                if next(told) % EVENTS_ON_SCREEN == 0:
                    say(f"Map: {address}  Survey: {address}/survey?site={PRACTICE_SITE}")
