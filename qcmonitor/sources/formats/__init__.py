"""A reader for each file format. Each gives a `Table`."""
