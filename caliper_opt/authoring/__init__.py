"""Drafting and auditing suites."""
