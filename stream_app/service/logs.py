"""The form of the services' logs."""

import logging
import sys

from pythonjsonlogger.json import JsonFormatter

from stream_app.settings import Settings


def formatter(settings: Settings) -> logging.Formatter:
    if settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty()):
        return logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    names = {"levelname": "level", "name": "logger"}
    return JsonFormatter([*names, "message"], rename_fields=names, timestamp="time")
