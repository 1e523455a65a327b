"""A study's live public results."""

from django.db import models


class Leaderboard(models.Model):
    """Anyone may see the study's results as they come in. Unlike a Publication, it outlasts closing and reopening."""

    study = models.OneToOneField("Study", models.CASCADE, primary_key=True, related_name="leaderboard")
