"""Answering the requests of a pass with queries, in the engine that holds the rows."""
