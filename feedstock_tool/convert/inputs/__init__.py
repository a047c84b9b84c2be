"""What `render` takes. `base` has the protocol, and `spec`, `release` and `tree` one kind each."""
