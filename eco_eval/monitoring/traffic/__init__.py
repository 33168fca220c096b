"""Production's records: from files in several formats to one table a day."""
