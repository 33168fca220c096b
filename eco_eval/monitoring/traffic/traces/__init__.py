"""Turns traces into records: `spans` reads files, `conventions` reads one span, and `rows` joins a trace's spans."""
