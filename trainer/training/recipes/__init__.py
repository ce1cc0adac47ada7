"""How models are trained. A recipe takes a `Job` and returns a `Fit`."""
