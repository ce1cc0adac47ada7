"""Serving: `pipeline` answers batches of records, and `worker` connects it to Kafka."""
