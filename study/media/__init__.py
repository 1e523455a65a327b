"""Image files as they are stored and as raters get them. Nothing here uses the database."""
