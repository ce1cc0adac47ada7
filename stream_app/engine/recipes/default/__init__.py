"""The default recipe's model: a network shortlists places, judges weigh them, a blend decides."""
