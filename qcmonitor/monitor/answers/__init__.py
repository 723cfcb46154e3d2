"""Which stored answers count, who gave them, and what they are worth on the scale."""
