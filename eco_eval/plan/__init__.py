"""From an ecosystem's config to a validated plan: what will be measured, and which candidate that is."""
