"""A/B tests: the comparison of arms, and its results."""
