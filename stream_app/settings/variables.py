"""Which variables are set, and which of those are no setting."""

import os
from difflib import get_close_matches

from pydantic import SecretStr

from stream_app.settings.fields import PREFIX, SECRETS, Settings, variable_of
from stream_app.text import printable

TESTS_VARIABLE = "WAYFIX_DATA_DIR"
SERVER_URLS = "redis", "mqtt", "database"
"""The secrets that can be shown in part. A webhook's path is often its key."""
SIMILARITY_WITH_PREFIX = 0.8
"""Of difflib's, from which a setting is suggested. The prefix alone makes names alike."""
SIMILARITY_WITHOUT_PREFIX = 0.9
"""From which a variable such as WAYFX_KAFKA is taken to be meant for Wayfix."""


def mistyped_variables() -> list[str]:
    """A sentence for each. It never quotes a value, which may be a password."""
    known = [*map(variable_of, Settings.model_fields), TESTS_VARIABLE]
    known += [variable_of(f"{secret}_file") for secret in SECRETS]
    sentences = []
    for name in sorted(one for one in os.environ if one.upper() not in known):
        is_ours = name.upper().startswith(PREFIX)
        cutoff = SIMILARITY_WITH_PREFIX if is_ours else SIMILARITY_WITHOUT_PREFIX
        alike = get_close_matches(name.upper(), known, 1, cutoff)
        if is_ours or alike:
            advice = f"Did you mean {alike[0]}?" if alike else "`wayfix settings` lists them."
            sentences.append(f"{printable(name)} is no setting, and is ignored. {advice}")
    return sentences


def in_force(settings: Settings) -> dict[str, object]:
    """By variable, with no secret. Of a URL that may hold one, only the server is given."""
    return {variable_of(name): _shown(name, value) for name, value in settings}


def _shown(name: str, value: object) -> object:
    if isinstance(value, SecretStr):
        scheme, separator, rest = value.get_secret_value().partition("://")
        server = rest.partition("?")[0].rpartition("@")[2]
        is_safe = separator and name in SERVER_URLS and "@" not in rest.partition("?")[2]
        return f"{scheme}://{server}" if is_safe else "(hidden)"
    if isinstance(value, frozenset):
        return ",".join(sorted(value))
    return value if value is None or isinstance(value, int | float) else str(value)
