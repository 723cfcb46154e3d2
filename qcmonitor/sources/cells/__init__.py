"""What the text in a cell means: a name, an answer, a number or a time."""
