"""ecosystem.yaml as typed config."""
