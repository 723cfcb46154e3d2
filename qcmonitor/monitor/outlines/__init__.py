"""Mask tasks: from files to pairs that the estimates and charts can use."""
