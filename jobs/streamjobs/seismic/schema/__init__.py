"""Detects a catalog's delimiter, header and column roles from its prefix."""
