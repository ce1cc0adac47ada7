"""The default recipe for a survey with no coordinates. A place is then a zone in one cell."""
