"""Format 2: the terms that each rater joined under, how their visit ended, and pictures in the instructions."""

import time

import django.db.models.deletion
from django.db import migrations, models


def fill(apps, schema_editor):
    """Format 1 kept neither, so raters get the terms that their study has now."""
    Study, Trial = apps.get_model("study", "Study"), apps.get_model("study", "Trial")
    voted = models.Exists(Trial.objects.filter(rater=models.OuterRef("pk"), state="answered"))
    for study in Study.objects.all():
        panel = study.config["panel"]
        quota = (panel and panel["votes"]) or study.config["voting"]["max_votes_per_rater"]
        study.raters.update(terms={"quota": quota, "panel": panel})
        study.raters.filter(panel_id=None, preview=False).update(terms={"quota": quota, "panel": None})
        study.raters.exclude(finished_at=None).update(ending=models.Case(models.When(voted, then=models.Value("complete")), default=models.Value("skipped")))
        if study.state == "closed":
            under_way = study.raters.filter(ending="", preview=False, withdrawn_at=None)
            under_way.update(ending=models.Case(models.When(voted, then=models.Value("closed")), default=models.Value("left")))
        if study.state in ("paused", "closed"):
            stopped_s = study.closed_at.timestamp() if study.closed_at else time.time()
            Study.objects.filter(pk=study.pk).update(stopped_at=int(1000 * stopped_s))
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.connection.check_constraints()  # Or it would refuse to alter these tables in this transaction.


class Migration(migrations.Migration):
    dependencies = [("study", "0003_imports_and_shapes")]

    operations = [
        migrations.AddField(
            model_name="rater",
            name="ending",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "incomplete"),
                    ("complete", "complete"),
                    ("skipped", "skipped too many"),
                    ("closed", "study closed first"),
                    ("left", "left early"),
                ],
                help_text="How their visit ended.",
                max_length=12,
            ),
        ),
        migrations.AddField(
            model_name="rater",
            name="terms",
            field=models.JSONField(default=dict, help_text="The quota and the panel's settings under which they joined."),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="study",
            name="stopped_at",
            field=models.BigIntegerField(help_text="When it last stopped being open, in Unix milliseconds.", null=True),
        ),
        migrations.RunPython(fill),
        migrations.CreateModel(
            name="Illustration",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("digest", models.CharField(max_length=32)),
                ("jpeg", models.TextField(help_text="In Base64.")),
                (
                    "study",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="illustrations",
                        to="study.study",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("study", "name"), name="one_illustration_per_name")],
            },
        ),
    ]
