"""Each suite defines `build_cases(config)`. Its docstring is printed above its results table."""
