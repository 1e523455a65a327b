"""What raters answer besides their trials: practice and a survey. Neither is a vote."""

from django.db import models
from django.utils import timezone


class PracticeRun(models.Model):
    """A rater's one try at the practice, as it was when they joined."""

    rater = models.OneToOneField("Rater", models.CASCADE, primary_key=True, related_name="practice")
    must_get_right = models.IntegerField()
    way_out = models.JSONField(null=True, help_text="The panel's settings for a participant who fails.")
    passed = models.BooleanField(null=True, help_text="Empty until every trial is answered.")


class PracticeTrial(models.Model):
    run = models.ForeignKey(PracticeRun, models.CASCADE, related_name="trials", db_index=False)
    number = models.IntegerField(help_text="From 1.")
    shown = models.JSONField(help_text="The fields of study.queries.practice.Exercise.")
    answer = models.CharField(max_length=12, blank=True, help_text="As the form sent it, by the places on the screen.")
    right = models.BooleanField(null=True, help_text="Empty until it is answered.")
    void = models.BooleanField(default=False, help_text="A picture was missing, so it counts in the rater's favour.")

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_practice_trial_per_number")]


class SurveyResponse(models.Model):
    """One page of the survey, which the rater has sent or skipped."""

    rater = models.ForeignKey("Rater", models.CASCADE, related_name="responses", db_index=False)
    when = models.CharField(max_length=6, help_text="Before or after the trials.")
    answers = models.JSONField(
        help_text="A list with each question and its options as they were shown, and the answer."
    )
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rater", "when"], name="one_response_per_page")]
