"""The driver: lists the input, runs the stages, commits the output and reports on the run."""
