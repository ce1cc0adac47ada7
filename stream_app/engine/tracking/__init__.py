"""Steady tracks: each answer is filtered over its device's last few single-scan answers.

The filter has a finite memory and never feeds on its own output. A whole batch is therefore
filtered at once, however its scans are shared among devices, and however it was cut.
"""

from stream_app.engine.tracking.tracker import Observations, Tracker

__all__ = ["Observations", "Tracker"]
