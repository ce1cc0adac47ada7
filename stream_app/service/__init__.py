"""The worker: a Faust app that answers whole batches of scans from Kafka."""
