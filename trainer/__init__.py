"""The offline side: surveys, training, scoring, labels and releases, and their commands."""
