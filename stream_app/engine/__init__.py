"""Scans in, positions out, on arrays. Knows no Kafka, Redis or command line."""
