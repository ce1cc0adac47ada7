"""Other systems' forms of scans and positions, with a module for each system."""
