"""Fitting what each anchor should give at each point, from a survey or from where it hangs."""
