"""The dashboard's pages. They only read: every change goes through the REST API."""
