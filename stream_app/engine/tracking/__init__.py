"""Steady tracks: each device's answers go through recursive filters, one scan at a time.

The filters work on plain Python numbers, with points as complex ones. So a scan costs the same
whether its batch is large or small, and of one device or of many.
"""

from stream_app.engine.tracking.tracker import Observations, Tracker

__all__ = ["Observations", "Tracker"]
