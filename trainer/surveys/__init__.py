"""Surveys: labelled scans, where they come from, and what they must have to be trained on."""
