"""The default recipe's model: a network shortlists places, each is scored, and a blend decides."""
