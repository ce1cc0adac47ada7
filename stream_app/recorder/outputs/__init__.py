"""Sending events on. Each output keeps its own place among them, so none delays another."""
