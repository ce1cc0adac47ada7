"""Noticing that a site is no longer as it was surveyed."""
