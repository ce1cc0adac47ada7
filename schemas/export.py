"""JSON Schemas for clients in other languages."""

import json
from pathlib import Path

from pydantic import BaseModel

from schemas.dead_letter import DeadLetter
from schemas.event import Event
from schemas.position import Position
from schemas.scan import LabelledScan, Scan
from schemas.sighting import LabelledSighting, Sighting

EVENTS: dict[str, type[BaseModel]] = {
    "scan": Scan,
    "labelled-scan": LabelledScan,
    "sighting": Sighting,
    "labelled-sighting": LabelledSighting,
    "position": Position,
    "dead-letter": DeadLetter,
    "event": Event,
}


def write_json_schemas(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for name, event in EVENTS.items():
        dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        path = folder / f"{name}.schema.json"
        path.write_text(json.dumps(dialect | event.model_json_schema(), indent=2) + "\n")
        paths.append(path)
    return paths
