"""The public Python functions, one per command."""
