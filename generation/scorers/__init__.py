"""Automatic scores for images. `catalog` lists the scorers and `judge` runs them."""
