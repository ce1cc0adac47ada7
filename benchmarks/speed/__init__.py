"""Wayfix beside three baselines, through each interface."""
