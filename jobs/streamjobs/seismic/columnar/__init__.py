"""Reads regular blocks of a catalog a column at a time, with PyArrow and NumPy.

No rule is defined here. The modules apply the Python rules to distinct values, and leave to the
row reader each block or row on which they might disagree with it.
"""
