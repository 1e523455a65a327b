"""The one exception that stands for a user's mistake."""


class UserError(Exception):
    """Something the user can put right. The message is a full sentence that names the cause."""
