"""Seeded generators for the benchmark's inputs.

A generator takes a NumPy random generator `rng` and a `size` in bytes. It yields blocks of whole
lines, about `size` bytes in total. The order of the calls to `rng` determines the bytes.
"""
