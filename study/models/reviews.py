"""Objections to images, and researchers' decisions on them."""

from django.db import models
from django.utils import timezone


class ImageReport(models.Model):
    """A rater's objection to an image. It outlives their withdrawal, but not its link to them."""

    study = models.ForeignKey("Study", models.CASCADE, related_name="reports")
    rater = models.ForeignKey("Rater", models.CASCADE, null=True, related_name="reports", db_index=False)
    image = models.ForeignKey("Image", models.PROTECT, related_name="reports")
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    reviewed = models.BooleanField(default=False, help_text="A researcher has ruled on the image since.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rater", "image"], name="one_report_per_image")]


class Review(models.Model):
    """A researcher's decision on an image within one study: withdraw it, or keep it despite a flag or a report."""

    study = models.ForeignKey("Study", models.CASCADE, related_name="reviews", db_index=False)
    image = models.ForeignKey("Image", models.PROTECT, related_name="reviews")
    withdrawn = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "image"], name="one_review_per_image")]
