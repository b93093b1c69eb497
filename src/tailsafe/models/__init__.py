"""Regression, generalised linear models, covariance and principal components.

The published methods, in the `*_groups` files, fit groups of rows and take a median of the fits.
The default uses all the rows, and discounts the few that would carry the fit: `discount` has its
rules, `refit` its loop, and each `*_solver` file one way to solve with weights.
"""
