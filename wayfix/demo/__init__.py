"""`wayfix demo`."""
