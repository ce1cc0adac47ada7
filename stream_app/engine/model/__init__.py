"""A model as it is stored: its files, its manifest and its coordinates."""
