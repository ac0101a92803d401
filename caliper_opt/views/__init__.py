"""Terminal, HTML, JSON and JUnit output. Views read records and decide nothing."""
