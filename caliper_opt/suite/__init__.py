"""Reading suites in each format that users bring."""
