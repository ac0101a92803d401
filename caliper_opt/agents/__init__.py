"""A CLI, a program or a tool loop does a task."""
