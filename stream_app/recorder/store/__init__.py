"""The database: its tables, and each way in which they are written and read."""
