"""`wayfix map`: the page and the routes that only read, with a recorder of its own if need be."""

import asyncio
import logging
import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from pydantic import SecretStr

from schemas.times import now_ms
from stream_app.errors import NoDatabaseError, ServerError, ungrouped_errors
from stream_app.kafka.topics import require_topics
from stream_app.ports import is_loopback
from stream_app.recorder.app import Recorder
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.outages import UNWATCHED_AFTER_MS
from stream_app.registry import Fleet, RecorderStatus
from stream_app.settings import Settings
from wayfix.api.http.serving import HttpServer
from wayfix.api.map.routes import MapOptions, add_reading_routes
from wayfix.api.tokens import TOKEN_BYTES, TokenScope

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving_map(settings: Settings, options: MapOptions) -> AsyncIterator[str]:
    """Gives the page's address. If the server or its recorder fails, so does the block."""
    with tempfile.TemporaryDirectory(prefix="wayfix-map-") as scratch:
        fragment = ""
        if not (settings.api_tokens_file or is_loopback(settings.api_host)):
            file = Path(scratch, "tokens")
            fragment = f"/#token={_write_token(file)}"
            settings = settings.model_copy(update={"api_tokens_file": file})
        if is_private := not await asyncio.to_thread(_is_being_recorded, settings):
            await require_topics(settings, settings.positions)
            url = SecretStr(f"sqlite:///{scratch}/recorder.sqlite")
            settings = settings.model_copy(update={"database": url})
        with ungrouped_errors():
            async with _serving(settings, options, is_private=is_private) as address:
                yield address + fragment


@asynccontextmanager
async def _serving(
    settings: Settings, options: MapOptions, *, is_private: bool
) -> AsyncIterator[str]:
    server = HttpServer(settings)
    with closing(Database(settings)) as database:
        map_routes = add_reading_routes(server, settings, database, options)
        if is_private:
            await database.write(database.migrate)
        address = server.listen("the map")
        async with asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(server.serve())
            parts = [tasks.create_task(map_routes.warn_of_misplaced_plans())]
            if is_private:
                parts.append(tasks.create_task(Recorder(settings, is_private=True).run()))
            try:
                yield address
            finally:
                server.stop()
                await asyncio.wait([serving])
                for part in parts:
                    part.cancel()


def _write_token(file: Path) -> str:
    token = secrets.token_hex(TOKEN_BYTES)
    file.write_text(f"{TokenScope.READ} {token}\n")
    return token


def _is_being_recorded(settings: Settings) -> bool:
    with closing(Database(settings)) as database:
        try:
            summary = database.summary()
        except NoDatabaseError:
            return False
        except ServerError as error:
            log.warning("%s The map reads the positions topic instead.", error)
            return False
    if now_ms() - (summary.checked_ms or 0) > UNWATCHED_AFTER_MS:
        return False
    if settings.database:
        return True
    # The default file may belong to other servers than these, so Redis must know its recorder.
    with suppress(ServerError):
        recorders = Fleet(settings).running(RecorderStatus)
        return any(one.database_id == summary.database_id for one in recorders)
    return False
