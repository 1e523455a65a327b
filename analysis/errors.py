"""The exception that stands for a fault in a user's file or table."""


class InputError(ValueError):
    """A user's mistake. The message is a sentence that names the file, the row and the cause."""
