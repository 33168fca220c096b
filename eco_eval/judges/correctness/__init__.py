"""Checks an answer against a reference answer with no LLM: by words, figures and a local embedding model."""
