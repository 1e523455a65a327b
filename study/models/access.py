"""Who may see and do what, and how often they may try."""

from django.conf import settings
from django.db import models
from django.utils import timezone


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


class Token(models.Model):
    """A secret with which a program acts as its user in the API. Revoking it deletes the row."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens", db_index=False)
    name = models.CharField(max_length=60)
    key = models.CharField(max_length=64, unique=True, help_text="A hash of the secret.")
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, help_text="To within a few minutes.")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_token_per_name")]


class Upload(models.Model):
    """A user has sent this image through the API, and so may name it by its hash. The local home has no user."""

    image = models.ForeignKey("Image", models.CASCADE, related_name="uploads", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", db_index=False)
    recorded = models.JSONField(help_text="The prompts and the remarks that are saved in the file.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "user"], name="one_upload_per_user")]


class Publication(models.Model):
    """Anyone may see the study's results while it stays closed. Opening it again ends that."""

    study = models.OneToOneField("Study", models.CASCADE, primary_key=True, related_name="publication")
    closed_at = models.DateTimeField(help_text="The study's `closed_at` when it was published.")


class Throttle(models.Model):
    """A count of attempts that lapses. See study.actions.throttle for why `key` gives no address away."""

    key = models.CharField(max_length=100, primary_key=True)
    count = models.IntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)
