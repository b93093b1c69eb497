"""Regression, covariance and principal components.

Each model has two kinds of method. Its `*_groups` file fits groups of rows and takes a median of
the fits, as published. Its `*_refit` file is the default: use all the rows, and discount the few
that would carry the fit.
"""
