"""The ecosystems that `init` and `demo` lay out."""
