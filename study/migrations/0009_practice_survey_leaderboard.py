import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('study', '0008_imported_votes'),
    ]

    operations = [
        migrations.CreateModel(
            name='Leaderboard',
            fields=[
                ('study', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='leaderboard', serialize=False, to='study.study')),
            ],
        ),
        migrations.CreateModel(
            name='PracticeRun',
            fields=[
                ('rater', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='practice', serialize=False, to='study.rater')),
                ('must_get_right', models.IntegerField()),
                ('way_out', models.JSONField(help_text="The panel's settings for a participant who fails.", null=True)),
                ('passed', models.BooleanField(help_text='Empty until every trial is answered.', null=True)),
            ],
        ),
        migrations.CreateModel(
            name='PracticeTrial',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.IntegerField(help_text='From 1.')),
                ('shown', models.JSONField(help_text='The fields of study.queries.practice.Exercise.')),
                ('answer', models.CharField(blank=True, help_text='As the form sent it, by the places on the screen.', max_length=12)),
                ('right', models.BooleanField(help_text='Empty until it is answered.', null=True)),
                ('void', models.BooleanField(default=False, help_text="A picture was missing, so it counts in the rater's favour.")),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='trials', to='study.practicerun')),
            ],
            options={
                'ordering': ['number'],
                'constraints': [models.UniqueConstraint(fields=('run', 'number'), name='one_practice_trial_per_number')],
            },
        ),
        migrations.CreateModel(
            name='SurveyResponse',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('when', models.CharField(help_text='Before or after the trials.', max_length=6)),
                ('answers', models.JSONField(help_text='A list with each question and its options as they were shown, and the answer.')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('rater', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='responses', to='study.rater')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('rater', 'when'), name='one_response_per_page')],
            },
        ),
    ]
