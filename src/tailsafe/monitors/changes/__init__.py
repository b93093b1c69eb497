"""Detecting that a stream's mean has changed."""
