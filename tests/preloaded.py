"""The slow libraries, imported once by the process from which the tests' commands are forked."""

import gc
from importlib import import_module

from numba.core.registry import cpu_target

LIBRARIES = [
    *("torch", "torch._dynamo", "scipy.spatial", "scipy.stats", "scipy.cluster.hierarchy"),
    *("aiohttp.web", "aiokafka.admin", "pydantic_settings", "redis", "rich.progress", "typer"),
    *("fastapi", "uvicorn", "shapely", "PIL.Image", "paho.mqtt.client", "prometheus_client"),
    *("alembic.command", "sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql"),
    *("matplotlib.figure", "jinja2", "pyproj", "tenacity", "filelock"),
]

for library in LIBRARIES:
    import_module(library)
# Numba fills its tables before it loads any compiled function.
cpu_target.typing_context.refresh()
cpu_target.target_context.refresh()
gc.freeze()  # Or a fork's first collection would copy every page of the libraries.
