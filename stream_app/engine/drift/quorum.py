"""What a change of access points needs before healing believes it, and acts on it."""

FEWEST_DEVICES = 3
"""One may be faulty or lying, and two may travel together with a hotspot."""
FEWEST_DAYS = 2
"""What is there, or missing, for one day may be a fair or a power cut."""
LEAST_CHANGE = 0.05
"""A share of readings. Less costs no accuracy that a new version could win back."""
