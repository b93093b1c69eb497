"""Streams that can be looked at, saved and resumed."""
