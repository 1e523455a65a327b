"""Background jobs: what each kind does, and the processes that run them."""
