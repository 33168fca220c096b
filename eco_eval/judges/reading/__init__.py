"""Reads text into words, names and numbers, for the keyless faithfulness and correctness checks alike."""
