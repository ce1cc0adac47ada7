"""Reading scans and surveys from files."""
