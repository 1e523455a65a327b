"""The HTTP API under /api/. It checks input and roles as the console does, then calls the same actions."""
