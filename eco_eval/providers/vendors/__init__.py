"""Hosted and self-hosted models, reached through Pydantic AI. Nothing outside this folder imports it."""
