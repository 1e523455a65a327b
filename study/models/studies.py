"""Studies, with their methods, criteria and consent texts."""

import json
import secrets
from functools import lru_cache
from typing import Any

from django.db import models
from django.utils import timezone

from study.common.hashing import digest
from study.config import criteria
from study.config.rules import Rules


def new_secret() -> str:
    return secrets.token_hex(16)


@lru_cache(maxsize=64)
def _rules(config: str) -> Rules:
    """Every hand that is dealt needs them, and checking them is a tenth of its work."""
    return Rules.model_validate(json.loads(config))


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    GRACE_MINUTES = 15  # After closing, for answers that were given in time and are still on their way.

    slug = models.SlugField(max_length=60, unique=True)
    pool = models.ForeignKey("Pool", models.PROTECT, related_name="studies")
    config = models.JSONField(help_text="Its Rules, with every default filled in.")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    closes_at = models.BigIntegerField(null=True, help_text="voting.closes_at in Unix milliseconds, for SQL to test.")
    stopped_at = models.BigIntegerField(null=True, help_text="When it last stopped being open, in Unix milliseconds.")
    salt = models.CharField(max_length=32, default=new_secret, help_text="Makes the names of renditions opaque.")
    criteria_version = models.CharField(max_length=32, default=new_secret, help_text="Changes with its criteria.")
    canvas = models.JSONField(null=True, help_text="The width and height of every rendition.")
    deck_size = models.IntegerField(default=0, help_text="How many different items one rater could be dealt.")
    created_at = models.DateTimeField(default=timezone.now)
    opened_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return self.slug

    def get_absolute_url(self) -> str:
        return f"/s/{self.slug}/"

    @property
    def link(self) -> str:
        """The path to give to raters, or to their panel."""
        return self.get_absolute_url() + (self.rules.panel.query if self.rules.panel else "")

    @property
    def is_within_grace(self) -> bool:
        """For a closed study. One that closes by date may have been marked as closed much later."""
        assert self.closed_at
        closed_s = self.closed_at.timestamp()
        if self.closes_at:
            closed_s = min(closed_s, self.closes_at / 1000)
        return timezone.now().timestamp() <= closed_s + 60 * self.GRACE_MINUTES

    @property
    def rules(self) -> Rules:
        if self.__dict__.get("_parsed", (None,))[0] is not self.config:
            self._parsed = (self.config, _rules(json.dumps(self.config)))
        return self._parsed[1]

    def compared_methods(self) -> set[int]:
        return set(self.comparisons.values_list("arms__method", flat=True))

    def arms(self, field: str = "name", **where: bool) -> dict[int, tuple[Any, ...]]:
        """For each comparison's id, in order, that field of its methods, slot by slot. `where` is as retired=False."""
        found: dict[int, tuple[Any, ...]] = {}
        arms = self.comparisons.filter(**where).order_by("position", "id", "arms__slot")
        for comparison, value in arms.values_list("id", f"arms__method__{field}"):
            found[comparison] = (*found.get(comparison, ()), value)
        return found

    def scorer_settings(self, scorer: str) -> dict[str, Any]:
        return self.rules.scorers.get(scorer, {})

    def variant(self, scorer: str) -> str:
        """Identifies the scores that this study's settings for `scorer` give."""
        return digest(scorer, self.scorer_settings(scorer))


class Method(models.Model):
    """A recipe under its name in one study. Another study with the same recipe shares its candidates."""

    SELECT, IMPORT = "select", "import"

    study = models.ForeignKey(Study, models.CASCADE, related_name="methods", db_index=False)
    name = models.CharField(max_length=60)
    position = models.IntegerField()
    kind = models.CharField(max_length=60)
    settings = models.JSONField()
    revision = models.CharField(max_length=100, blank=True, help_text="The model's revision, pinned on first use.")

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_method_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def generates(self) -> bool:
        return self.kind not in {self.SELECT, self.IMPORT}

    @property
    def sources(self) -> list[str]:
        """The names of the methods that a selector chooses from."""
        return self.settings["from"] if self.kind == self.SELECT else []


class Criterion(models.Model):
    """A question that raters answer in every trial. `options` holds its wording and the answers that it offers."""

    CHOICE, GRADED, RANK, SCALE = criteria.KINDS

    study = models.ForeignKey(Study, models.CASCADE, related_name="criteria", db_index=False)
    name = models.CharField(max_length=60)
    position = models.IntegerField()
    kind = models.CharField(max_length=20)
    options = models.JSONField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_criterion_per_name")]


class Consent(models.Model):
    """One wording of the instructions and consent text. Each rater points at the one they agreed to."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="consents", db_index=False)
    version = models.IntegerField()
    instructions = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        get_latest_by = "version"
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_consent_per_version")]


class Illustration(models.Model):
    """An example picture, under the name by which the instructions or the consent text show it."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="illustrations", db_index=False)
    name = models.CharField(max_length=255)
    digest = models.CharField(max_length=32)
    jpeg = models.TextField(help_text="In Base64.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_illustration_per_name")]


class Metric(models.Model):
    """A number for a method's outputs as a whole, such as FID."""

    method = models.ForeignKey(Method, models.CASCADE, related_name="metrics", db_index=False)
    name = models.CharField(max_length=60)
    value = models.FloatField()
    details = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["method", "name"], name="one_metric_per_name")]
