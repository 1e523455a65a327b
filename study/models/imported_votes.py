"""Votes that were cast elsewhere, and added to a study from a file."""

from django.db import models
from django.utils import timezone

OWN = "this site"
"""The source of the votes that a study collected itself."""
LONGEST_SOURCE = 100


class VoteImport(models.Model):
    """The votes of one file, under the name that results and datasets give as their source."""

    study = models.ForeignKey("Study", models.CASCADE, related_name="vote_imports", db_index=False)
    source = models.CharField(max_length=LONGEST_SOURCE)
    digest = models.CharField(max_length=64, help_text="Of the votes, whatever their order and their file's format.")
    votes = models.IntegerField(help_text="A ranking is one vote, though it has several rows.")
    raters = models.IntegerField()
    live = models.BooleanField(help_text="Its win rates were seen while its votes were collected.")
    planned_votes = models.IntegerField(null=True, help_text="The size that was fixed before they were first seen.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["study", "source"], name="one_import_per_source"),
            models.UniqueConstraint(fields=["study", "digest"], name="one_import_per_file"),
        ]


class ImportedVote(models.Model):
    """A row of a vote file: a vote, a rating, a place in a ranking, or an image in a best of several.

    A vote has `method` on the left and `other` on the right. The other kinds of row have `method` alone.
    """

    origin = models.ForeignKey(VoteImport, models.CASCADE, related_name="rows")
    rater = models.CharField(max_length=13, null=True, help_text="A pseudonym. The file's own names are not kept.")
    prompt = models.ForeignKey("Prompt", models.PROTECT, null=True, related_name="imported_votes")
    sample = models.SmallIntegerField(null=True)
    criterion = models.CharField(max_length=60)
    trial = models.IntegerField(help_text="Equal for the rows of one answer, within this import.")
    method = models.ForeignKey("Method", models.RESTRICT, related_name="+")
    other = models.ForeignKey("Method", models.RESTRICT, null=True, related_name="+")
    choice = models.CharField(max_length=8, null=True)
    margin = models.SmallIntegerField(null=True)
    rating = models.SmallIntegerField(null=True)
    rank = models.SmallIntegerField(null=True)
    picked = models.BooleanField(null=True)
    excluded = models.BooleanField()
    response_ms = models.IntegerField(null=True)
