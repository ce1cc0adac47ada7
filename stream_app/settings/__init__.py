"""Settings, which come from environment variables that start with WAYFIX_."""

from stream_app.settings.fields import SECRETS, Search, Settings

__all__ = ["SECRETS", "Search", "Settings"]
