"""Regression, covariance and principal components."""
