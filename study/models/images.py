"""Image files, how they came about, and what is known about them."""

from django.db import models

from study.media import originals

IMPORTED = {"kind": "import"}
"""The provenance of a candidate that a user brought."""


class Image(models.Model):
    """An original file, stored once under its own hash and never altered."""

    sha256 = models.CharField(max_length=64, unique=True)
    pixels = models.CharField(max_length=64, help_text="A hash of the decoded picture: equal for identical images.")
    extension = models.CharField(max_length=4)
    width = models.IntegerField()
    height = models.IntegerField()
    size = models.BigIntegerField(help_text="In bytes.")
    blank = models.BooleanField(help_text="All black, as safety checkers leave what they censor.")
    unsafe = models.BooleanField(null=True, help_text="The safety checker's verdict, if it has seen the image.")

    class Meta:
        indexes = [models.Index(fields=["id"], condition=models.Q(unsafe=True), name="flagged_images")]

    arriving_since = models.DateTimeField(null=True, help_text="Set while whoever stored it has yet to put it to use.")

    @property
    def path(self) -> str:
        return originals.path(self.sha256, self.extension)


class Candidate(models.Model):
    """A generated or imported image. `key` hashes all that determines it, so it is made once for every study."""

    key = models.CharField(max_length=64, unique=True)
    image = models.ForeignKey(Image, models.PROTECT, related_name="candidates")
    provenance = models.JSONField()


class Draw(models.Model):
    """A method's `index`-th candidate for a prompt, counted from 0. Selectors choose among these."""

    method = models.ForeignKey("Method", models.CASCADE, related_name="draws", db_index=False)
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="draws")
    index = models.IntegerField()
    candidate = models.ForeignKey(Candidate, models.PROTECT, related_name="draws")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["method", "prompt", "index"], name="one_draw_per_index")]


class Counting(models.Model):
    """How the numbers in the names of a method's imported files were read, so that later files are read alike."""

    method = models.OneToOneField("Method", models.CASCADE, primary_key=True, related_name="counting")
    keys = models.JSONField(help_text="Of study.inputs.naming.Naming.")


class Output(models.Model):
    """The image that a method stands behind for a prompt. `selection` records how a selector chose it."""

    method = models.ForeignKey("Method", models.CASCADE, related_name="outputs", db_index=False)
    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="outputs")
    sample = models.SmallIntegerField(default=0, db_default=0, help_text="Counted from 0.")
    candidate = models.ForeignKey(Candidate, models.PROTECT, related_name="outputs")
    image = models.ForeignKey(Image, models.PROTECT, related_name="outputs")
    selection = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["method", "prompt", "sample"], name="one_output_per_sample")]


class Score(models.Model):
    """What a scorer says of an image for a prompt. `variant` hashes the scorer's settings: see Study.variant."""

    prompt = models.ForeignKey("Prompt", models.CASCADE, related_name="scores", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="scores")
    scorer = models.CharField(max_length=60)
    variant = models.CharField(max_length=64)
    value = models.FloatField()
    details = models.JSONField()
    provenance = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["prompt", "image", "variant"], name="one_score_per_image")]
