"""Argument checks, text, notes, threads and state files."""
