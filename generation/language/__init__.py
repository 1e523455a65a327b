"""What the methods work out from a prompt's words: its parts, noun phrases and objects."""
