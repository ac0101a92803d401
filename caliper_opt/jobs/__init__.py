"""Wires the parts into the jobs that users ask for."""
