"""Any chat model as a judge."""
