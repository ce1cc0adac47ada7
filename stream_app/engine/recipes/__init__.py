"""How each recipe's model locates a batch of scans. The trainer has how each is trained."""
