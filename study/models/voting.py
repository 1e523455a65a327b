"""Raters, and the trials that they are dealt."""

import secrets
import time

from django.db import models
from django.utils import timezone

from study.config.rules import Panel
from study.models.studies import new_secret


def now_ms() -> int:
    """Times on the voting path are Unix milliseconds, which cost nothing to write or to read by the million."""
    return time.time_ns() // 1_000_000


def new_pseudonym() -> str:
    return f"r{secrets.token_hex(6)}"


def new_order() -> int:
    return secrets.randbits(31)


class Rater(models.Model):
    """An anonymous participant. `token` is the secret in their cookie; `pseudonym` is what datasets call them."""

    class Decision(models.TextChoices):
        """What a researcher has decided about the rater's votes."""

        BY_RULE = ""
        EXCLUDED = "excluded"
        RESTORED = "restored"

    class Ending(models.TextChoices):
        """How a visit ended, with its status in the payment list."""

        NONE = "", "incomplete"
        COMPLETE = "complete", "complete"
        SKIPPED = "skipped", "skipped too many"
        CLOSED = "closed", "study closed first"
        LEFT = "left", "left early"
        UNQUALIFIED = "unqualified", "did not qualify"

    study = models.ForeignKey("Study", models.CASCADE, related_name="raters", db_index=False)
    token = models.CharField(max_length=32, unique=True, default=new_secret)
    pseudonym = models.CharField(max_length=13, default=new_pseudonym)
    panel_id = models.CharField(max_length=100, null=True)
    consent = models.ForeignKey("Consent", models.RESTRICT, related_name="raters")
    terms = models.JSONField(help_text="The quota and the panel's settings under which they joined.")
    ending = models.CharField(max_length=12, choices=Ending, blank=True, help_text="How their visit ended.")
    preview = models.BooleanField(default=False, help_text="A researcher trying the study. Nothing of it counts.")
    admitted = models.BooleanField(
        default=True, db_default=True, help_text="False until they are through the practice and the first survey."
    )
    decision = models.CharField(max_length=10, choices=Decision, blank=True)
    decision_reason = models.TextField(blank=True)
    holds_until = models.BigIntegerField(null=True, help_text="When their unanswered trials go back into the deck.")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "panel_id"], name="one_rater_per_panel_id")]
        indexes = [models.Index(fields=["study", "holds_until"], name="holds_by_expiry")]

    def __str__(self) -> str:
        return self.pseudonym

    @property
    def quota(self) -> int:
        return self.terms["quota"]

    @property
    def panel(self) -> Panel | None:
        return Panel.model_validate(self.terms["panel"]) if self.terms["panel"] else None

    @property
    def is_owed(self) -> bool:
        """Whether they were recruited for pay and have earned it. Nothing that happens later changes that."""
        is_paid = bool(self.panel_id or self.terms["panel"])
        return is_paid and self.ending in (self.Ending.COMPLETE, self.Ending.CLOSED)

    @property
    def has_code(self) -> bool:
        """Whether they have been sent back to their panel."""
        return self.is_owed and self.finished_at is not None


class TrialQuerySet(models.QuerySet["Trial"]):
    def votes(self) -> "TrialQuerySet":
        """Real raters' answers, to attention checks as well, and whether or not the rater is excluded."""
        return self.filter(state=Trial.State.ANSWERED, rater__preview=False)

    def pending(self) -> "TrialQuerySet":
        return self.filter(state=Trial.State.PENDING)


class Trial(models.Model):
    """An item dealt to a rater. No index covers what an answer changes, which keeps it to one cheap write.

    Only study.queries.answers reads and writes what `layout` and `answers` hold.
    """

    class State(models.TextChoices):
        PENDING = "pending"
        ANSWERED = "answered"
        SKIPPED = "skipped"
        BROKEN = "broken", "An image did not load"
        REPORTED = "reported"
        VOID = "void", "An image was withheld first"

    PASSED = (State.SKIPPED, State.BROKEN, State.REPORTED)

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="trials", db_index=False)
    item = models.ForeignKey("Item", models.PROTECT, related_name="trials")
    ticket = models.BigIntegerField(help_text="The random number by which the browser knows this trial.")
    fingerprint = models.BigIntegerField(help_text="That of its item.")
    position = models.IntegerField()
    layout = models.CharField(max_length=10, help_text="The item's slots in the order in which they are shown.")
    held = models.BooleanField(help_text="It is counted in its item's `dealt`.")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    answers = models.TextField(blank=True, help_text="A JSON list with an answer for each criterion.")
    answered_at = models.BigIntegerField(null=True, help_text="Unix milliseconds.")
    response_ms = models.IntegerField(null=True, help_text="From when its images showed. Empty without JavaScript.")

    objects = TrialQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["rater", "ticket"], name="one_trial_per_ticket"),
            models.UniqueConstraint(fields=["rater", "fingerprint"], name="nobody_sees_an_item_twice"),
        ]
