"""Streamed replies: `events` splits one, `protocols` and `custom` read its events, and `answer` puts it together."""
