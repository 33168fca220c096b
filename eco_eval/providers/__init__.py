"""Chat and embedding clients: pacing, retries, cache and cost."""
