"""Locating by what each anchor should give at a point: its range, or its signal."""
