"""Has an LLM write golden cases from documents, and keeps those that the documents support.

documents -> passages -> writer (writes, then checks) -> generate (rounds, until there are enough)
"""
