"""The site that raters see, and the server that runs it."""
