"""From failing trials to edits."""
