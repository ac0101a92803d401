"""One completion from one model."""
