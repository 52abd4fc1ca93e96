"""Reads files into batches of records. Nothing in this package depends on MapReduce."""
