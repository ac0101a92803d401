"""Assertions and the judge."""
