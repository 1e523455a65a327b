"""Who may do what in the console, what they did, and what it keeps so that its pages stay quick."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from study.models.studies import new_secret


class Role(models.IntegerChoices):
    """Each role may do all that the lower ones may."""

    VIEWER = 1
    EDITOR = 2
    OWNER = 3


class Member(models.Model):
    """A study without an owner among its members belongs to the site's administrators."""

    study = models.ForeignKey("Study", models.CASCADE, related_name="members", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="memberships")
    role = models.IntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_per_study")]


class Invitation(models.Model):
    """A link that works once. It makes an account, and gives a role in `study` if there is one."""

    key = models.CharField(max_length=64, unique=True, help_text="A hash of the link's secret.")
    first = models.BooleanField(default=False, help_text="It makes the site's first account, an administrator.")
    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="invitations")
    role = models.IntegerField(choices=Role, null=True)
    sender = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="invitations")
    expires_at = models.DateTimeField()


class Change(models.Model):
    """A line in the log of a study or a pool."""

    study = models.ForeignKey("Study", models.CASCADE, null=True, related_name="changes")
    pool = models.ForeignKey("Pool", models.CASCADE, null=True, related_name="changes")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Task(models.Model):
    """A researcher's request that a job sees to. Its uploads and downloads lie under `folder` in the storage."""

    key = models.CharField(max_length=32, unique=True, default=new_secret)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="tasks")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="task")
    files = models.JSONField(default=list, help_text="The names of its files in the storage.")
    doing = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def get_absolute_url(self) -> str:
        return f"/console/tasks/{self.key}/"

    @property
    def folder(self) -> str:
        return f"tasks/{self.key}"


class Snapshot(models.Model):
    """A study's results as upkeep last worked them out. See study.actions.snapshots."""

    study = models.OneToOneField("Study", models.CASCADE, primary_key=True, related_name="snapshot")
    asked = models.IntegerField(default=0, help_text="Counts the requests for a new one.")
    answered = models.IntegerField(default=0, help_text="What `asked` was when the work on this one began.")
    basis = models.CharField(max_length=64, blank=True)
    extent = models.CharField(max_length=64, blank=True)
    taken_at = models.DateTimeField(null=True)
    seconds = models.FloatField(default=0, help_text="How long it took.")
    error = models.TextField(blank=True)
    results = models.JSONField(null=True)
    raters = models.JSONField(null=True)
    disputes = models.JSONField(null=True)


class Publication(models.Model):
    """Anyone may see the study's results while it stays closed. Opening it again ends that."""

    study = models.OneToOneField("Study", models.CASCADE, primary_key=True, related_name="publication")
    closed_at = models.DateTimeField(help_text="The study's `closed_at` when it was published.")
