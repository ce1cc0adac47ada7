"""Reading scans from CSV, Parquet and JSON Lines. It needs no other part of the trainer."""
