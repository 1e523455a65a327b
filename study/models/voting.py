"""The deck of pairs, the raters, and the trials that join them."""

import secrets
import time

from django.db import models
from django.utils import timezone

from study.models.studies import new_secret


def now_ms() -> int:
    """Times on the voting path are Unix milliseconds, which cost nothing to write or to read by the million."""
    return time.time_ns() // 1_000_000


def new_pseudonym() -> str:
    return f"r{secrets.token_hex(6)}"


def new_order() -> int:
    return secrets.randbits(31)


class Pair(models.Model):
    """Two images for a prompt. Without a comparison it is an attention check, whose right answer is image a."""

    class Status(models.TextChoices):
        LIVE = "live"
        IDENTICAL = "identical"
        WITHHELD = "withheld"

    study = models.ForeignKey("Study", models.CASCADE, related_name="pairs", db_index=False)
    comparison = models.ForeignKey("Comparison", models.CASCADE, null=True, related_name="pairs", db_index=False)
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="pairs")
    image_a = models.ForeignKey("Image", models.PROTECT, related_name="+", db_index=False)
    image_b = models.ForeignKey("Image", models.PROTECT, related_name="+", db_index=False)
    status = models.CharField(max_length=10, choices=Status)
    supplied = models.BooleanField(default=False, help_text="An attention check that the researcher gave.")
    look = models.BigIntegerField(help_text="Equal for pairs that look the same to a rater, in any comparison.")
    dealt = models.IntegerField(default=0, help_text="Its votes, and its trials that raters still hold.")
    order = models.IntegerField(default=new_order, help_text="Its place among the pairs dealt equally often.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["comparison", "prompt"], name="one_pair_per_prompt")]
        indexes = [
            models.Index(fields=["comparison", "status", "dealt", "order"], name="least_seen_first"),
            models.Index(fields=["study", "comparison", "status"], name="pairs_of_study"),
        ]


class Rater(models.Model):
    """An anonymous participant. `token` is the secret in their cookie; `pseudonym` is what datasets call them."""

    class Verdict(models.TextChoices):
        BY_RULE = ""
        EXCLUDED = "excluded"
        RESTORED = "restored"

    study = models.ForeignKey("Study", models.CASCADE, related_name="raters", db_index=False)
    token = models.CharField(max_length=32, unique=True, default=new_secret)
    pseudonym = models.CharField(max_length=13, default=new_pseudonym)
    panel_id = models.CharField(max_length=100, null=True)
    consent = models.ForeignKey("Consent", models.RESTRICT, related_name="raters")
    preview = models.BooleanField(default=False, help_text="A researcher trying the study. Nothing of it counts.")
    verdict = models.CharField(max_length=10, choices=Verdict, blank=True)
    verdict_reason = models.TextField(blank=True)
    holds_until = models.BigIntegerField(null=True, help_text="When their unanswered trials go back into the deck.")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "panel_id"], name="one_rater_per_panel_id")]
        indexes = [models.Index(fields=["study", "holds_until"], name="holds_by_expiry")]

    def __str__(self) -> str:
        return self.pseudonym


class TrialQuerySet(models.QuerySet["Trial"]):
    def votes(self) -> "TrialQuerySet":
        """Real raters' answers, to attention checks as well, and whether or not the rater is excluded."""
        return self.filter(choice__in=Trial.VOTES, rater__preview=False)


class Trial(models.Model):
    """A pair dealt to a rater. No index covers what a vote changes, which keeps a vote to one cheap write."""

    class Choice(models.TextChoices):
        PENDING = ""
        LEFT = "left"
        RIGHT = "right"
        TIE = "tie"
        BOTH_BAD = "both_bad"
        SKIP = "skip"
        BROKEN = "broken", "An image did not load"
        REPORTED = "reported"
        VOID = "void", "An image was withheld first"

    VOTES = ("left", "right", "tie", "both_bad")

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="trials", db_index=False)
    pair = models.ForeignKey(Pair, models.PROTECT, related_name="trials")
    ticket = models.BigIntegerField(help_text="The random number by which the browser knows this trial.")
    look = models.BigIntegerField()
    position = models.IntegerField()
    flipped = models.BooleanField(help_text="Image b is on the left.")
    held = models.BooleanField(help_text="It is counted in its pair's `dealt`.")
    choice = models.CharField(max_length=10, choices=Choice, blank=True)
    answered_at = models.BigIntegerField(null=True, help_text="Unix milliseconds.")
    response_ms = models.IntegerField(null=True, help_text="From when both images showed. Empty without JavaScript.")

    objects = TrialQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rater", "ticket"], name="one_trial_per_ticket"),
            models.UniqueConstraint(fields=["rater", "look"], name="nobody_sees_a_pair_twice"),
        ]


class Report(models.Model):
    """A rater's objection to an image. It waits for the researcher until the image has a Review."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="reports", db_index=False)
    image = models.ForeignKey("Image", models.PROTECT, related_name="reports")
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rater", "image"], name="one_report_per_image")]


class Throttle(models.Model):
    """A count of attempts that lapses. See study.actions.throttle for why `key` gives no address away."""

    key = models.CharField(max_length=100, primary_key=True)
    count = models.IntegerField(default=0)
    expires_at = models.DateTimeField(db_index=True)
