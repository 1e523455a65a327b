"""Which looks at the results are too early to matter. Web processes use this, so it needs no NumPy."""

# A look costs nothing if it saw at most this many votes, and at most this share of those that the study came to have.
EARLY_VOTES, EARLY_SHARE = 50, 0.05


def very_early(seen: int, votes: int) -> bool:
    """Whether a look at `seen` votes told too little to matter to a study that now has `votes`."""
    return seen <= min(EARLY_VOTES, EARLY_SHARE * votes)
