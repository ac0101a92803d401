"""Improve an agent skill from its failing trials, and prove the gain."""
