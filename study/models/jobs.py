"""Background work. The database holds its state; the broker's messages only say where to look."""

from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

LEASE = timedelta(seconds=20)


class Job(models.Model):
    """A job waits for the earlier stages of its study and prompt. `lane` names the model or scorer it needs."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    UNFINISHED = ("queued", "running")

    kind = models.CharField(max_length=30, help_text="A key of KINDS.")
    light = models.BooleanField(default=False, help_text="It needs no model, so `serve` runs it by itself.")
    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="jobs")
    method = models.ForeignKey("Method", models.CASCADE, null=True, related_name="jobs")
    prompt = models.ForeignKey("Prompt", models.CASCADE, null=True, related_name="jobs")
    arguments = models.JSONField(default=dict)
    stage = models.IntegerField(default=0)
    lane = models.TextField(blank=True)
    weight = models.IntegerField(default=1, help_text="How many images it makes or looks at.")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempts = models.IntegerField(default=0)
    worker = models.CharField(max_length=100, blank=True)
    due_at = models.DateTimeField(default=timezone.now, help_text="When it may start, or when its lease runs out.")
    progress = models.FloatField(default=0, help_text="From 0 to 1, for a long single job.")
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state", "light", "stage", "lane", "id"], name="next_job")]


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> "WorkerQuerySet":
        return self.filter(seen_at__gt=Now() - LEASE)


class Worker(models.Model):
    """A process that takes jobs, as its heartbeat last described it."""

    NO_DEVICE = "no model loaded"

    name = models.CharField(max_length=100, primary_key=True)
    light = models.BooleanField()
    queues = models.JSONField(default=list)
    device = models.CharField(max_length=200, blank=True)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()
