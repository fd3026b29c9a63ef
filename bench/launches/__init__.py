"""Measures how the time and the memory of a check grow with its number of launches."""
