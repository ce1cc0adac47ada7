"""Steady tracks: each device's answers go through recursive filters, one scan at a time.

The filters are compiled, so a scan costs the same whether its batch is of one device or of many.
"""

from stream_app.engine.tracking.tracker import Observations, Tracker

__all__ = ["Observations", "Tracker"]
