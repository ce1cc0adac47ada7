"""Publishing models, and the gate that a version passes to go live."""

from stream_app.engine.engine import Engine
from stream_app.engine.model import Model
from stream_app.errors import InputError, ModelError
from stream_app.registry import Registry


def publish(registry: Registry, site: str, model: Model) -> None:
    _require_working(model)
    registry.publish(site, model)


def promote(registry: Registry, site: str, version: str, *, force: bool = False) -> None:
    """Forcing skips the comparison with the live version, never the checks of integrity."""
    candidate = registry.fetch(site, version)
    _require_working(candidate)
    if not force and (live := registry.active(site)):
        try:
            live_crs = registry.fetch(site, live).manifest.frame.crs
        except ModelError as error:
            raise InputError(f"{str(error)[:-1]}; promote with --force to replace it.") from error
        if (crs := candidate.manifest.frame.crs) != live_crs:
            raise InputError(
                f"Version {version} answers in {crs or 'local metres'} and the live one in"
                f" {live_crs or 'local metres'}: promote with --force if consumers expect that."
            )
    registry.activate(site, version)


def _require_working(model: Model) -> None:
    Engine(model, "cpu", "exact")
