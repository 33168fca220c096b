"""Converts the test sets of ragas, DeepEval, promptfoo and OpenAI evals."""
