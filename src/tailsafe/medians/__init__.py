"""Medians in metric spaces, and estimators made reliable by them."""
