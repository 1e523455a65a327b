"""Studies, with their methods, criteria and consent texts."""

import secrets
from typing import Any

from django.db import models
from django.utils import timezone

from study.common.hashing import digest
from study.config.rules import Rules


def new_secret() -> str:
    return secrets.token_hex(16)


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    slug = models.SlugField(max_length=60, unique=True)
    pool = models.ForeignKey("Pool", models.PROTECT, related_name="studies")
    config = models.JSONField(help_text="Its Rules, with every default filled in.")
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    closes_at = models.BigIntegerField(null=True, help_text="voting.closes_at in Unix milliseconds, for SQL to test.")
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
    def rules(self) -> Rules:
        if self.__dict__.get("_parsed", (None,))[0] is not self.config:
            self._parsed = (self.config, Rules.model_validate(self.config))
        return self._parsed[1]

    def compared_methods(self) -> set[int]:
        return set(self.comparisons.values_list("arms__method", flat=True))

    def arms(self, field: str = "name") -> dict[int, tuple[Any, ...]]:
        """For each comparison's id, in order, that field of its methods, slot by slot."""
        found: dict[int, tuple[Any, ...]] = {}
        arms = self.comparisons.order_by("position", "id", "arms__slot")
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

    CHOICE = "choice"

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


class Metric(models.Model):
    """A number for a method's outputs as a whole, such as FID."""

    method = models.ForeignKey(Method, models.CASCADE, related_name="metrics", db_index=False)
    name = models.CharField(max_length=60)
    value = models.FloatField()
    details = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["method", "name"], name="one_metric_per_name")]
