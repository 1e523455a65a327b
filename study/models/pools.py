"""Prompts and their pools."""

from django.conf import settings
from django.db import models
from django.utils import timezone


class Pool(models.Model):
    """A named list of prompts. `owner` is empty for a pool made from the command line."""

    OF_STUDY = "Written for the study "  # With a slug, the `source` that marks a pool as made by that study's file.

    name = models.CharField(max_length=100, unique=True)
    source = models.TextField(blank=True)
    licence = models.TextField(blank=True)
    numbered_by_row = models.BooleanField(default=False, help_text="Its ids count the rows of a file that had none.")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="pools")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def credit(self) -> str:
        """The source, if anybody has stated one."""
        return "" if self.source.startswith(self.OF_STUDY) else self.source


class Prompt(models.Model):
    """`key` is the id that users see, exactly as their file wrote it."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="prompts")
    key = models.CharField(max_length=200)
    position = models.IntegerField()
    text = models.TextField()
    category = models.TextField(blank=True)
    questions = models.JSONField(default=list)
    questions_by = models.TextField(blank=True, help_text="The language model that drafted the questions, if one did.")
    overrides = models.JSONField(default=dict)
    reference = models.ForeignKey("Image", models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["pool", "key"], name="one_prompt_per_id")]
        indexes = [models.Index(fields=["pool", "position"], name="prompts_in_order")]

    def __str__(self) -> str:
        return self.key


class FormerMatch(models.Model):
    """The text that an image was imported for, kept after that prompt was reworded or removed."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="former_matches")
    sha256 = models.CharField(max_length=64)
    text = models.TextField()
