"""Making sure that a loop ends when its task is cancelled."""

import asyncio


def raise_if_cancelled() -> None:
    """Python 3.11's `wait_for` drops a cancellation that comes just as its work ends."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
