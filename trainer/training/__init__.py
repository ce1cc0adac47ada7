"""From surveys to a model. `pipeline` has the steps in order."""
