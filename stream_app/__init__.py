"""The serving side: the engine, the registry of versions, and the worker."""
