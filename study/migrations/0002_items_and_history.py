"""Format 2: criteria, items with slots, trials with a layout and answers, and the history.

The large tables are copied aside, made anew and filled by one statement each, which is far quicker than altering them.
Rows keep their ids, since datasets show some of them.
"""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.core.management.color import no_style
from django.db import migrations, models
from django.db.migrations.recorder import MigrationRecorder

import study.models.studies
import study.models.voting

REBUILT = ("trial", "pair", "comparison", "change")

FILL = [
    """
    INSERT INTO study_comparison (id, study_id, position, dealt, decided)
    SELECT id, study_id, position, dealt, decided FROM old_comparison
    """,
    """
    INSERT INTO study_arm (comparison_id, slot, method_id)
    SELECT id, 0, a_id FROM old_comparison UNION ALL SELECT id, 1, b_id FROM old_comparison
    """,
    """
    INSERT INTO study_item (id, study_id, comparison_id, prompt_id, sample, status, right_slot, supplied, fingerprint,
                            width, height, dealt, "order")
    SELECT id, study_id, comparison_id, prompt_id, 0, status, CASE WHEN comparison_id IS NULL THEN 0 END, supplied,
           look, 0, 0, dealt, "order"
    FROM old_pair
    """,
    """
    INSERT INTO study_slot (item_id, slot, method_id, image_id)
    SELECT p.id, n.slot, CASE n.slot WHEN 0 THEN c.a_id ELSE c.b_id END,
           CASE n.slot WHEN 0 THEN p.image_a_id ELSE p.image_b_id END
    FROM old_pair p CROSS JOIN (SELECT 0 AS slot UNION ALL SELECT 1) n
    LEFT JOIN old_comparison c ON c.id = p.comparison_id
    ORDER BY p.id, n.slot
    """,
    """
    INSERT INTO study_trial (id, rater_id, item_id, ticket, fingerprint, position, layout, held, state, answers,
                             answered_at, response_ms)
    SELECT id, rater_id, pair_id, ticket, look, position, CASE WHEN flipped THEN '10' ELSE '01' END, held,
           CASE WHEN choice IN ('left', 'right', 'tie', 'both_bad') THEN 'answered'
                WHEN choice = '' THEN 'pending' WHEN choice = 'skip' THEN 'skipped' ELSE choice END,
           CASE choice WHEN 'left' THEN '[0]' WHEN 'right' THEN '[1]' WHEN 'tie' THEN '["tie"]'
                WHEN 'both_bad' THEN '["both_bad"]' ELSE '' END,
           answered_at, response_ms
    FROM old_trial
    """,
    """
    INSERT INTO study_event (id, study_id, pool_id, time, via, user_id, kind, text)
    SELECT id, study_id, pool_id, created_at, 'console', user_id, 'note', text FROM old_change
    """,
]


def forget_admin(apps, editor):
    MigrationRecorder(editor.connection).migration_qs.filter(app="admin").delete()


def continue_ids(apps, editor):
    filled = [apps.get_model("study", name) for name in ("Comparison", "Item", "Trial", "Event")]
    for statement in editor.connection.ops.sequence_reset_sql(no_style(), filled):
        editor.execute(statement)


def complete_studies(apps, editor):
    for each in apps.get_model("study", "Study").objects.all():
        voting = each.config["voting"]
        options = {"question": each.config["question"]} | {key: voting[key] for key in ("allow_ties", "allow_both_bad")}
        each.criteria.create(name="preference", position=0, kind="choice", options=options)
        if each.canvas:
            each.items.update(width=each.canvas[0], height=each.canvas[1])
        mark_reviewed_reports(apps, each)
        text = "Upgraded to format 2. Before this, only changes in the console were recorded"
        each.events.create(via="automatic", kind="upgraded", text=text, after={"format": 2, "state": each.state})


def mark_reviewed_reports(apps, of_study):
    """Format 1 has the time of a ruling only in its log. A report that came after the image was kept is still open."""
    reports = apps.get_model("study", "ImageReport").objects.filter(rater__study=of_study)
    for review in of_study.reviews.all():
        for report in reports.filter(image=review.image_id):
            later = of_study.events.filter(time__gte=report.created_at, text__startswith="Kept an ")
            prompts = of_study.pool.prompts.filter(draws__candidate__image=review.image_id)
            endings = ("attention check's image", *(f" for prompt {prompt.key}" for prompt in prompts))
            if review.withdrawn or any(event.text.endswith(endings) for event in later):
                reports.filter(pk=report.pk).update(reviewed=True)


class Migration(migrations.Migration):
    dependencies = [("study", "0001_initial")]

    operations = [
        migrations.RenameModel("Task", "JobRequest"),
        migrations.AlterField("jobrequest", "user", models.ForeignKey(settings.AUTH_USER_MODEL, django.db.models.deletion.PROTECT, related_name="job_requests")),
        migrations.AlterField("jobrequest", "job", models.OneToOneField("study.job", django.db.models.deletion.SET_NULL, null=True, related_name="request")),
        migrations.RenameModel("Report", "ImageReport"),
        migrations.AddField("imagereport", "reviewed", models.BooleanField(default=False, help_text="A researcher has ruled on the image since.")),
        migrations.RenameField("rater", "verdict", "decision"),
        migrations.RenameField("rater", "verdict_reason", "decision_reason"),
        migrations.RemoveIndex("job", "next_job"),
        migrations.RenameField("job", "chore", "light"),
        migrations.AddIndex("job", models.Index(fields=["state", "light", "stage", "lane", "id"], name="next_job")),
        migrations.AlterField("job", "kind", models.CharField(max_length=30, help_text="A key of KINDS.")),
        migrations.RenameField("worker", "chores", "light"),
        migrations.AddIndex("image", models.Index(fields=["id"], condition=models.Q(unsafe=True), name="flagged_images")),
        migrations.AlterField("study", "config", models.JSONField(help_text="Its Rules, with every default filled in.")),
        migrations.AlterField("study", "deck_size", models.IntegerField(default=0, help_text="How many different items one rater could be dealt.")),
        migrations.AddField("study", "criteria_version", models.CharField(max_length=32, default=study.models.studies.new_secret, help_text="Changes with its criteria.")),
        migrations.DeleteModel("Snapshot"),
        # Format 1 had Django's admin installed, with no model registered, so its log is empty.
        migrations.RunSQL("DROP TABLE IF EXISTS django_admin_log"),
        migrations.RunPython(forget_admin),
        migrations.RunSQL([f"CREATE TABLE old_{name} AS SELECT * FROM study_{name}" for name in REBUILT]),
        *(migrations.DeleteModel(name) for name in REBUILT),
        migrations.CreateModel(
            name='Criterion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('study', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='criteria', to='study.study')),
                ('name', models.CharField(max_length=60)),
                ('position', models.IntegerField()),
                ('kind', models.CharField(max_length=20)),
                ('options', models.JSONField()),
            ],
            options={
                'ordering': ['position'],
                'constraints': [models.UniqueConstraint(fields=('study', 'name'), name='one_criterion_per_name')],
            },
        ),
        migrations.CreateModel(
            name='Comparison',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='comparisons', to='study.study')),
                ('position', models.IntegerField()),
                ('dealt', models.IntegerField(default=0, help_text="The sum of its items' counts.")),
                ('decided', models.BooleanField(default=False, help_text='Adaptive dealing has stopped spending votes on it.')),
            ],
            options={
                'ordering': ['position'],
            },
        ),
        migrations.CreateModel(
            name='Arm',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('comparison', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='arms', to='study.comparison')),
                ('slot', models.SmallIntegerField()),
                ('method', models.ForeignKey(on_delete=django.db.models.deletion.RESTRICT, related_name='arms', to='study.method')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('comparison', 'slot'), name='one_arm_per_slot')],
            },
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('study', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='items', to='study.study')),
                ('comparison', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='items', to='study.comparison')),
                ('prompt', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='study.prompt')),
                ('sample', models.SmallIntegerField(default=0, help_text="Which of the methods' samples it shows, counted from 0.")),
                ('status', models.CharField(choices=[('live', 'Live'), ('identical', 'Identical'), ('withheld', 'Withheld')], max_length=10)),
                ('right_slot', models.SmallIntegerField(help_text='The right answer of an attention check.', null=True)),
                ('supplied', models.BooleanField(default=False, help_text='An attention check that the researcher gave.')),
                ('fingerprint', models.BigIntegerField(help_text='Equal for items that look the same to a rater.')),
                ('width', models.SmallIntegerField(default=0, help_text='Of each image as raters get it; 0 until the deck is built.')),
                ('height', models.SmallIntegerField(default=0)),
                ('dealt', models.IntegerField(default=0, help_text='How many of its trials are held.')),
                ('order', models.IntegerField(default=study.models.voting.new_order, help_text='Its place among the items dealt equally often.')),
            ],
            options={
                'indexes': [models.Index(fields=['comparison', 'status', 'dealt', 'order'], name='least_seen_first'), models.Index(fields=['study', 'comparison', 'status'], name='items_of_study')],
                'constraints': [models.UniqueConstraint(fields=('comparison', 'prompt', 'sample'), name='one_item_per_sample')],
            },
        ),
        migrations.CreateModel(
            name='Slot',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('item', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='slots', to='study.item')),
                ('slot', models.SmallIntegerField()),
                ('method', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='study.method')),
                ('image', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='slots', to='study.image')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('item', 'slot'), name='one_image_per_slot')],
            },
        ),
        migrations.CreateModel(
            name='Trial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('rater', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='study.rater')),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='trials', to='study.item')),
                ('ticket', models.BigIntegerField(help_text='The random number by which the browser knows this trial.')),
                ('fingerprint', models.BigIntegerField(help_text='That of its item.')),
                ('position', models.IntegerField()),
                ('layout', models.CharField(help_text="The item's slots in the order in which they are shown.", max_length=10)),
                ('held', models.BooleanField(help_text="It is counted in its item's `dealt`.")),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('answered', 'Answered'), ('skipped', 'Skipped'), ('broken', 'An image did not load'), ('reported', 'Reported'), ('void', 'An image was withheld first')], default='pending', max_length=10)),
                ('answers', models.TextField(blank=True, help_text='A JSON list with an answer for each criterion.')),
                ('answered_at', models.BigIntegerField(help_text='Unix milliseconds.', null=True)),
                ('response_ms', models.IntegerField(help_text='From when its images showed. Empty without JavaScript.', null=True)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('rater', 'ticket'), name='one_trial_per_ticket'), models.UniqueConstraint(fields=('rater', 'fingerprint'), name='nobody_sees_an_item_twice')],
            },
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('study', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='study.study')),
                ('pool', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='events', to='study.pool')),
                ('time', models.DateTimeField(default=django.utils.timezone.now)),
                ('via', models.CharField(help_text='A value of study.common.actor.Via.', max_length=20)),
                ('user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('kind', models.CharField(choices=[('created', 'Created'), ('state', 'State'), ('settings', 'Settings'), ('prompts', 'Prompts'), ('method', 'Method'), ('images', 'Images'), ('comparisons', 'Comparisons'), ('jobs', 'Jobs'), ('review', 'Review'), ('rater', 'Rater'), ('sharing', 'Sharing'), ('export', 'Export'), ('look', 'Somebody saw win rates'), ('note', "A line of the console's log in format 1"), ('upgraded', 'The history is complete from here on')], max_length=20)),
                ('text', models.TextField()),
                ('before', models.JSONField(null=True)),
                ('after', models.JSONField(null=True)),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='CachedResults',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='cached_results', serialize=False, to='study.study')),
                ('terms_hash', models.CharField(max_length=64)),
                ('progress_hash', models.CharField(blank=True, max_length=64)),
                ('counted_at', models.DateTimeField(help_text='When the counting began.')),
                ('seconds', models.FloatField(help_text='How long it took.')),
                ('error', models.TextField(blank=True)),
                ('dashboard', models.JSONField(null=True)),
                ('raters', models.JSONField(null=True)),
                ('disputes', models.JSONField(null=True)),
            ],
        ),
        migrations.RunSQL(FILL),
        migrations.RunSQL([f"DROP TABLE old_{name}" for name in REBUILT]),
        migrations.RunPython(continue_ids),
        migrations.RunPython(complete_studies),
    ]
