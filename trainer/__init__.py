"""From surveys to models: reading, recipes, tuning and evaluation."""
