"""Router modes, side by side."""
