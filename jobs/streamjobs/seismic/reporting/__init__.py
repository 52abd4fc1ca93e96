"""Output formats, magnitude statistics and plots."""
