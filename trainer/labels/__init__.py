"""A site's labelled scans: storing them, gathering them from Kafka, and screening new ones."""
