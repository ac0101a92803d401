"""How large a suite may be. docs/suites.md states the same figures."""

MB = 1_000_000
FILE_BYTES = 32 * MB  # a suite, a table of cases, an assertion or a history
DEPTH = 40
VALUES = 2_000_000  # once every YAML alias is expanded
CHARACTERS = 200 * MB  # once every alias, or every case, is expanded
TASKS = 100_000
FIXTURE_BYTES = 200 * MB  # all the distinct files of one suite
FIXTURE_FILES = 10_000
