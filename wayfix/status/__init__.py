"""`wayfix status`: what is so, what to do about it, and both as text."""
