"""Guesses the settings of a new study from its files, for `qcmonitor init`."""
