"""Means, monitors and A/B tests, with their results."""
