"""The gate: all that a candidate must pass to replace the live version, however it was made."""
