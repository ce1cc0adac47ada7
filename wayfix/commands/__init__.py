"""The commands that are not the trainer's. Each imports what it needs when it runs."""
