"""Merging each tag's sightings into scans, whether they come from a topic or from a file."""

from stream_app.sightings.files import merge_file
from stream_app.sightings.merger import Merger
from stream_app.sightings.scans import MergedScan

__all__ = ["MergedScan", "Merger", "merge_file"]
