"""What imports remember, how each item's images were fitted, and image reports that outlive their rater's link."""

import django.db.models.deletion
from django.db import migrations, models
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Abs, Cast


def fill(apps, schema_editor):
    Pool, Item, Slot, Rater, ImageReport = (
        apps.get_model("study", name) for name in ("Pool", "Item", "Slot", "Rater", "ImageReport")
    )
    # Format 1 did not record whether a file had ids. Taking 1, 2, 3, ... for a count of rows refuses more, never less.
    for pool in Pool.objects.all():
        keys = list(pool.prompts.order_by("position").values_list("key", flat=True))
        if keys and all(key == str(row) for row, key in enumerate(keys, 1)):
            Pool.objects.filter(pk=pool.pk).update(numbered_by_row=True)

    # Format 1 padded every image that had another shape than its study's canvas.
    wide = Cast("image__width", models.BigIntegerField()) * F("item__height")
    high = Cast("image__height", models.BigIntegerField()) * F("item__width")
    padded = Slot.objects.alias(gap=100 * Abs(wide - high)).filter(gap__gt=high)
    Item.objects.filter(id__in=padded.values("item")).update(fit="pad")

    ImageReport.objects.update(study=Subquery(Rater.objects.filter(pk=OuterRef("rater")).values("study")))
    ImageReport.objects.filter(rater__withdrawn_at__isnull=False).update(rater=None)


class Migration(migrations.Migration):
    dependencies = [("study", "0002_items_and_history")]

    operations = [
        migrations.AddField(
            "pool",
            "numbered_by_row",
            models.BooleanField(default=False, help_text="Its ids count the rows of a file that had none."),
        ),
        migrations.AddField(
            "image",
            "arriving_since",
            models.DateTimeField(null=True, help_text="Set while whoever stored it has yet to put it to use."),
        ),
        migrations.AddField(
            "item",
            "fit",
            models.CharField(blank=True, max_length=4, help_text="“crop” or “pad”, if an image has another shape."),
        ),
        migrations.CreateModel(
            "FormerMatch",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sha256", models.CharField(max_length=64)),
                ("text", models.TextField()),
                ("pool", models.ForeignKey("study.pool", django.db.models.deletion.CASCADE, related_name="former_matches")),
            ],
        ),
        migrations.CreateModel(
            "Counting",
            [
                (
                    "method",
                    models.OneToOneField(
                        "study.method",
                        django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="counting",
                        serialize=False,
                    ),
                ),
                ("keys", models.JSONField(help_text="Of study.inputs.naming.Naming.")),
            ],
        ),
        migrations.AddField(
            "imagereport",
            "study",
            models.ForeignKey("study.study", django.db.models.deletion.CASCADE, null=True, related_name="reports"),
        ),
        migrations.AlterField(
            "imagereport",
            "rater",
            models.ForeignKey(
                "study.rater", django.db.models.deletion.CASCADE, db_index=False, null=True, related_name="reports"
            ),
        ),
        migrations.RunPython(fill),
        migrations.AlterField(
            "imagereport",
            "study",
            models.ForeignKey("study.study", django.db.models.deletion.CASCADE, related_name="reports"),
        ),
    ]
