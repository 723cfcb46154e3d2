"""The table of text that every format is read into, and how its header is found."""
