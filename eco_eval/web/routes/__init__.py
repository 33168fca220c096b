"""One module for each topic, with its REST API (`router`) and its pages of the dashboard (`pages`)."""
