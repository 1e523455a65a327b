"""Creating, changing, copying and deleting studies."""

from django.core.files.storage import default_storage
from django.db import transaction

from study.actions import deck, freezing, images, methods
from study.config import recipes
from study.config.rules import Rules
from study.config.studyfile import check_slug
from study.errors import UserError
from study.media import renditions
from study.models import Consent, Draw, Method, Metric, Output, Pool, Study, Trial

FROZEN_RULES = ("question", "checks", "image_size", "safety_check", "simulated")
FROZEN_VOTING = ("allow_ties", "allow_both_bad", "adaptive")


@transaction.atomic
def create_study(slug: str, pool: Pool, rules: Rules) -> Study:
    if Study.objects.filter(slug=check_slug(slug)).exists():
        raise UserError(f"There is already a study with the slug “{slug}”.")
    study = Study.objects.create(slug=slug, pool=pool, config=recipes.config_of(rules))
    update_study(study, pool, rules)
    return study


@transaction.atomic
def update_study(study: Study, pool: Pool, rules: Rules) -> None:
    """Change a study's pool and rules. Follow with deck.refresh, outside any transaction."""
    freezing.lock(study)
    study.refresh_from_db()
    before, study.config = study.rules, recipes.config_of(rules)
    if freezing.has_votes(study):
        _refuse_frozen_changes(study, before, pool)
    _check_scorers(study, before)
    if pool != study.pool:
        deck.discard(study, study.pairs.all())
        study.jobs.filter(prompt__isnull=False).delete()
        for model in (Output, Draw, Metric):
            model.objects.filter(method__study=study).delete()
    if not rules.voting.adaptive:
        study.comparisons.update(decided=False)
    study.pool = pool
    study.closes_at = int(rules.voting.closes_at.timestamp() * 1000) if rules.voting.closes_at else None
    study.save(update_fields=["pool", "config", "closes_at"])
    _record_wording(study)


@transaction.atomic
def copy_study(study: Study, slug: str, pool: Pool | None = None) -> Study:
    """A draft with the same rules, methods and imported images, and no raters. `pool` is a copy of its pool."""
    twin = create_study(slug, pool or study.pool, study.rules)
    for method in sorted(study.methods.all(), key=lambda method: method.kind == Method.SELECT):
        copied = methods.copy_method(method, twin, method.name)
        Method.objects.filter(pk=copied.pk).update(position=method.position, revision=method.revision)
    methods.set_comparisons(twin, list(study.comparisons.values_list("a__name", "b__name")))
    for pair in study.pairs.filter(supplied=True):
        pair.pk, pair.study, pair.dealt, pair.status = None, twin, 0, deck.WITHHELD
        pair.prompt = twin.pool.prompts.get(key=pair.prompt.key)
        pair.save()
    return twin


def delete_study(study: Study, *, with_votes: bool = False) -> None:
    """Delete a study and the images that only it used. One with votes goes only when that is asked for."""
    with transaction.atomic():
        freezing.lock(study)
        if not with_votes and freezing.has_votes(study):
            raise freezing.refusal(study, "it is not deleted unless you confirm that they go too", "Export them first")
        drawn = Draw.objects.filter(method__study=study).values_list("candidate__image", flat=True)
        used = study.paired_images().union(drawn)
        Trial.objects.filter(rater__study=study).delete()
        study.delete()
    for image in used:
        default_storage.delete(renditions.path(renditions.name(study, image)))
    images.delete_unused(used)


def _refuse_frozen_changes(study: Study, before: Rules, pool: Pool) -> None:
    after = study.rules
    changed = [key for key in FROZEN_RULES if getattr(before, key) != getattr(after, key)]
    changed += [f"voting.{key}" for key in FROZEN_VOTING if getattr(before.voting, key) != getattr(after.voting, key)]
    changed += ["prompts"] if pool != study.pool else []
    if changed:
        raise freezing.refusal(study, f"its “{changed[0]}” cannot change")


def _check_scorers(study: Study, before: Rules) -> None:
    for selector in study.methods.filter(kind=Method.SELECT):
        scorer = selector.settings["scorer"]
        if before.scorers.get(scorer, {}) != study.scorer_settings(scorer) and selector.outputs.exists():
            raise UserError(f"“{selector}” has outputs that {scorer} chose, so scorers.{scorer} cannot change.")


def _record_wording(study: Study) -> None:
    latest = study.consents.order_by("version").last()
    wording = {"instructions": study.rules.instructions, "text": study.rules.consent}
    if latest is None or any(getattr(latest, field) != text for field, text in wording.items()):
        Consent.objects.create(study=study, version=latest.version + 1 if latest else 1, **wording)
