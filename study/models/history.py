"""What has happened to studies and pools."""

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone


class Event(models.Model):
    """A line in the history of a study or a pool. People read `text`, and programs read `before` and `after`."""

    class Kind(models.TextChoices):
        CREATED = "created"
        STATE = "state"
        SETTINGS = "settings"
        PROMPTS = "prompts"
        METHOD = "method"
        IMAGES = "images"
        COMPARISONS = "comparisons"
        JOBS = "jobs"
        REVIEW = "review"
        RATER = "rater"
        SHARING = "sharing"
        EXPORT = "export"
        IMPORT = "import", "Votes from a file were added or removed"
        LOOK = "look", "Somebody saw win rates"
        NOTE = "note", "A line of the console's log in format 1"
        UPGRADED = "upgraded", "The history is complete from here on"

    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="events")
    pool = models.ForeignKey("Pool", models.CASCADE, null=True, related_name="events")
    time = models.DateTimeField(default=timezone.now)
    via = models.CharField(max_length=20, help_text="A value of study.common.actor.Via.")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    text = models.TextField()
    before: Any = models.JSONField(null=True)
    after: Any = models.JSONField(null=True)

    class Meta:
        ordering = ["id"]
