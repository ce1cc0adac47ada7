"""Measuring models: errors, drift, the report, and the comparison with other methods."""
