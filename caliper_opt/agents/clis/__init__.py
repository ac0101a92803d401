"""Claude Code, Codex and pi, driven as their users run them."""
