"""Diagnose a sample, and replay the methods on it."""
