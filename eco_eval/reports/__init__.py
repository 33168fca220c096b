"""Results as terminal text, Markdown, HTML, JUnit and CSV."""
