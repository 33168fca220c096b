"""The dashboard, the REST API, and the stack that `eco-eval up` starts around them."""
