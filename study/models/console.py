"""What the console keeps so that its pages stay quick."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from study.models.studies import new_secret


class JobRequest(models.Model):
    """Who asked for a job in the console, and its uploads and downloads, which lie under `folder` in the storage."""

    key = models.CharField(max_length=32, unique=True, default=new_secret)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="job_requests")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="request")
    files = models.JSONField(default=list, help_text="The names of its files in the storage.")
    doing = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return f"/console/jobs/{self.key}/"

    @property
    def folder(self) -> str:
        return f"tasks/{self.key}"


class CachedResults(models.Model):
    """What the console shows of a study's votes, as a job last counted it. See study.queries.freshness."""

    study = models.OneToOneField("Study", models.CASCADE, primary_key=True, related_name="cached_results")
    terms_hash = models.CharField(max_length=64)
    progress_hash = models.CharField(max_length=64, blank=True)
    counted_at = models.DateTimeField(help_text="When the counting began.")
    seconds = models.FloatField(help_text="How long it took.")
    error = models.TextField(blank=True)
    dashboard = models.JSONField(null=True)
    raters = models.JSONField(null=True)
    disputes = models.JSONField(null=True)
