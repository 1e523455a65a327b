"""What raters can be shown: comparisons of methods, and their items."""

from collections.abc import Iterable
from typing import Any

from django.db import models

from study.models.voting import new_order


class Comparison(models.Model):
    """Methods that meet in a trial. Its arms name them."""

    study = models.ForeignKey("Study", models.CASCADE, related_name="comparisons")
    position = models.IntegerField()
    dealt = models.IntegerField(default=0, help_text="The sum of its items' counts.")
    decided = models.BooleanField(default=False, help_text="Adaptive dealing has stopped spending votes on it.")
    retired = models.BooleanField(default=False, db_default=False, help_text="It gets no votes, and keeps its results.")

    class Meta:
        ordering = ["position"]


class Arm(models.Model):
    """A method in a comparison. Results are those of the method in slot 0 against the others."""

    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="arms", db_index=False)
    slot = models.SmallIntegerField()
    method = models.ForeignKey("Method", models.RESTRICT, related_name="arms")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["comparison", "slot"], name="one_arm_per_slot")]


class ItemQuerySet(models.QuerySet["Item"]):
    def checks(self) -> "ItemQuerySet":
        return self.filter(comparison=None)

    def of_methods(self, methods: Iterable[Any]) -> "ItemQuerySet":
        """Those of the comparisons that any of the methods is in."""
        return self.filter(comparison__in=Arm.objects.filter(method__in=methods).values("comparison"))


class Item(models.Model):
    """A prompt with the images that a trial shows together. Without a comparison it is an attention check."""

    class Status(models.TextChoices):
        LIVE = "live"
        IDENTICAL = "identical"
        WITHHELD = "withheld"

    study = models.ForeignKey("Study", models.CASCADE, related_name="items", db_index=False)
    comparison = models.ForeignKey(Comparison, models.CASCADE, null=True, related_name="items", db_index=False)
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="items")
    sample = models.SmallIntegerField(default=0, help_text="Which of the methods' samples it shows, counted from 0.")
    reference = models.ForeignKey(
        "Image", models.PROTECT, null=True, related_name="reference_items", help_text="Shown beside its images."
    )
    status = models.CharField(max_length=10, choices=Status)
    right_slot = models.SmallIntegerField(null=True, help_text="The right answer of an attention check.")
    supplied = models.BooleanField(default=False, help_text="An attention check that the researcher gave.")
    fingerprint = models.BigIntegerField(help_text="Equal for items that look the same to a rater.")
    width = models.SmallIntegerField(default=0, help_text="Of each image as raters get it; 0 until the deck is built.")
    height = models.SmallIntegerField(default=0)
    fit = models.CharField(max_length=4, blank=True, help_text="“crop” or “pad”, if an image has another shape.")
    dealt = models.IntegerField(default=0, help_text="How many of its trials are held.")
    order = models.IntegerField(default=new_order, help_text="Its place among the items dealt equally often.")

    objects = ItemQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["comparison", "prompt", "sample"], name="one_item_per_sample")]
        indexes = [
            models.Index(fields=["comparison", "status", "dealt", "order"], name="least_seen_first"),
            models.Index(fields=["study", "comparison", "status"], name="items_of_study"),
        ]


class Slot(models.Model):
    """An image in an item. Slots count from 0, as the comparison's arms do. An attention check's have no method."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="slots", db_index=False)
    slot = models.SmallIntegerField()
    method = models.ForeignKey("Method", models.DO_NOTHING, null=True, related_name="+", db_index=False)
    image = models.ForeignKey("Image", models.PROTECT, related_name="slots")
    same_as = models.SmallIntegerField(
        null=True, help_text="The lowest slot with the same pixels, which is shown for it."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "slot"], name="one_image_per_slot")]


class Tile(models.Model):
    """An image that a slot's own was composed of: a sample in a grid, or what an attention check shows spoilt."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="tiles", db_index=False)
    slot = models.SmallIntegerField()
    position = models.SmallIntegerField(help_text="In reading order. In a grid, it is the sample's number.")
    image = models.ForeignKey("Image", models.PROTECT, related_name="tiles")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "slot", "position"], name="one_image_per_tile")]
