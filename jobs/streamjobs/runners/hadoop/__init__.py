"""The driver's side of ``-r hadoop``."""
