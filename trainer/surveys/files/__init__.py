"""Reading scans from CSV, Parquet, JSON and Arrow. It needs no other part of the trainer."""
