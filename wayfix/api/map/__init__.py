"""The map: a page, and the few routes that only it uses."""
