"""The bounded sample of each site's recent scans, from which retraining heals it."""

from stream_app.registry.sample.store import (
    SHORT_OF_MEMORY,
    SampleCandidate,
    SampleSummary,
    SiteSamples,
)

__all__ = ["SHORT_OF_MEMORY", "SampleCandidate", "SampleSummary", "SiteSamples"]
