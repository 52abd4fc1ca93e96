"""Code that runs in tasks. It needs only the standard library and mrjob."""
