"""The tags that the user has named, in `WAYFIX_TAGS` and its file."""

import json
import logging
import re
from collections.abc import Iterator

from schemas.addresses import is_address
from schemas.forms.tags import tag_id
from schemas.scan import MAX_NAME_LENGTH
from stream_app.errors import InputError
from stream_app.settings import Settings
from wayfix.api.receivers.patterns import TagPatterns
from wayfix.api.watched import WatchedFile

log = logging.getLogger(__name__)

NONE_NAMED = (
    "Receivers are reporting, but no tag is named, so nothing gets past. Name yours in WAYFIX_TAGS,"
    " by id or pattern. `wayfix tags` lists those that are heard over MQTT."
)
_COMMENT = re.compile(r"(?:^|\s)#.*")


class NamedTags(WatchedFile):
    def __init__(self, settings: Settings) -> None:
        self._listed = settings.tags.get_secret_value() if settings.tags else ""
        self._has_left_out = False
        super().__init__(settings.tags_file, "tags")

    @property
    def advice(self) -> str | None:
        return self.problem or (NONE_NAMED if self._has_left_out and not self.count else None)

    def name_of(self, *ids: object) -> str | None:
        """A `Naming`. A tag that is named by any of its ids has that name, before any pattern."""
        names, patterns = self._in_force
        tags = {}
        for text in [str(one) for one in ids if one]:
            if text not in tags:
                tags[text] = tag = tag_id(text)
                if name := names.get(tag.lower()):
                    return name
        for text, tag in tags.items():
            if patterns and patterns.match(text.lower(), tag.lower()):
                return tag
        return None

    def note_passers_by(self) -> None:
        if not (self.count or self._has_left_out):
            log.warning(NONE_NAMED)
        self._has_left_out = not self.count

    def own_id(self, device_id: str) -> str:
        """For Wayfix's own sightings, which need no naming and must meet those of other forms."""
        return self._in_force[0].get((tag := tag_id(device_id)).lower(), tag)

    def _take_up(self, content: bytes) -> int:
        """No message quotes an entry, which may hold a phone's key."""
        names, patterns = dict[str, str](), []
        for place, entry in self._entries(content):
            before, equals, after = map(_unquoted, entry.partition("="))
            name, spelling = (before, after) if equals else ("", before)
            if fault := _fault_of(name, spelling, is_renamed=bool(equals)):
                raise InputError(f"{place} {fault}.")
            if "*" in spelling:
                patterns.append(spelling.lower())
                continue
            tag = tag_id(spelling)
            earlier = names.setdefault(key := tag.lower(), name or tag)
            if name and earlier != name:
                if earlier.lower() != key:
                    raise InputError(f"{place} gives a tag a second name.")
                names[key] = name
        # In one step, since requests are decoded on other threads.
        self._in_force = names, TagPatterns(patterns) if patterns else None
        return len(names) + len(patterns)

    def _entries(self, content: bytes) -> Iterator[tuple[str, str]]:
        """Each with the words for its place."""
        for number, entry in enumerate(re.split(r"[,\n]", self._listed), 1):
            if entry.strip():
                yield f"WAYFIX_TAGS, entry {number},", entry
        text = content.decode(json.detect_encoding(content), "replace")
        for number, line in enumerate(text.splitlines(), 1):
            for entry in filter(str.strip, _COMMENT.sub("", line).split(",")):
                yield f"{self._path}, line {number},", entry


def _unquoted(text: str) -> str:
    return text.strip().strip("\"'").strip()


def _fault_of(name: str, spelling: str, *, is_renamed: bool) -> str | None:
    if not spelling or (is_renamed and not name):
        return "is not an id, a pattern or NAME=ID"
    if max(len(name), len(spelling)) > MAX_NAME_LENGTH:
        return f"is over the limit of {MAX_NAME_LENGTH} characters"
    if name and "*" in spelling:
        return "gives one name to a pattern, whose tags would be taken for one"
    if is_address(name) or tag_id(name) != name:
        return "has an id in place of its name: write NAME=ID"
    return None
