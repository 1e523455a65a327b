"""What is read from the database. Nothing here writes to it."""
