"""Steady tracks: each device's answers go through recursive filters, one scan at a time.

Each scan depends on the one before, so the filters are compiled: in plain Python they would cost a
worker a quarter of its time.
"""

from stream_app.engine.tracking.tracker import Observations, Tracker

__all__ = ["Observations", "Tracker"]
