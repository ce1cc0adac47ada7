"""How far a site has changed since it was surveyed, and what to do about it."""
