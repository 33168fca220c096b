"""From a compiled ecosystem to a scorecard, a comparison and a gate decision."""
