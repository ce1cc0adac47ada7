"""A site behind a real API, as a test sets it up and as the command line would see it."""

from urllib.parse import urlencode

from tests.wayfix.api.survey.page.tags import Tag
from trainer.labels.store import LabelStore
from trainer.surveys.simulated_rooms import SimulatedRooms
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey

ADMIN, READ = "admin-0123456789abcdef", "read-0123456789abcdef"
LAYOUT = SiteLayout(floors=1, width_m=26, depth_m=16)
PICTURE = SimulatedRooms(LAYOUT).svg()
EDGES = (0, 0, 30, 20)
"""Of the picture, with its margins."""


class ServedSite:
    def __init__(self, api, name):
        self.api, self.name = api, name
        self.page_url = f"{api.url}/survey?{urlencode({'site': name})}#token={ADMIN}"

    def call(self, method, path, **options):
        reply = self.api.request(method, f"/v1/sites/{self.name}/{path}", **options)
        assert reply.ok, reply.text
        return reply.json()

    @property
    def plan(self):
        return self.call("GET", "plan")

    def give_plan(self, **parts):
        image = self.call("POST", "plan/images", data=PICTURE)
        floors = [{"floor": 0, "image": image, "edges": EDGES}]
        self.call("PUT", "plan", json=self.plan | {"floors": floors} | parts)

    def tag(self, name=None, **options):
        name = name or f"tag of {self.name}"
        return Tag(
            self.api.url, name, SimulatedSite(LAYOUT), site=self.name, token=ADMIN, **options
        )

    def start_surveying(self, surveyor, tag):
        if not self.plan["revision"]:
            self.give_plan()
        surveyor.edges = EDGES
        surveyor.page.goto(self.page_url)
        surveyor.carry(tag.name)
        surveyor.says("#heard", "access points")

    def labels(self):
        """None while it has none."""
        imports = LabelStore(self.api.settings.labels_dir, self.name).imports()
        return Survey.joined([one.survey for one in imports]) if imports else None

    def spots(self):
        """Where it has labels, to the nearest metre."""
        labels = self.labels()
        return {(round(x), round(y)) for x, y in labels.xy.tolist()} if labels else set()
