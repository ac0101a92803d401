"""What to try next, and what the trials show."""
