"""Golden sets: cases, their versions, and reading them from users' files."""
