"""Everything that only the earthquakes job uses.

`schema` detects a catalog's columns, `readers` parse its rows, `classifier` decides how each row
counts, `association` merges the events of several files, and `reporting` prints the result.
"""
