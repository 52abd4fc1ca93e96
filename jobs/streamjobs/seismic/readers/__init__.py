"""Reads catalogs in every supported format into classified rows."""
