"""Putting versions live: the gate, promotion, retraining and backups."""
