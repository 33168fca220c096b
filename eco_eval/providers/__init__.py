"""Chat and embedding clients: pacing, retries and cost."""
