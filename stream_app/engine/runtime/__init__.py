"""The hardware that the engine runs on: the choice of CPU or GPU, and memory."""
