"""Reading a skill's folder, and editing it."""
