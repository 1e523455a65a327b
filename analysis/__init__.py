"""Statistics and figures for pairwise votes: tables in and out, with no Django and no torch."""
