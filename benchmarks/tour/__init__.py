"""Goes through a simulated study as its users would, and times each step. `speed.py` runs it."""
