"""Creating a study, and changing its settings."""

from typing import Any

from django.db import transaction

from study.actions import comparisons, counts, deck, freezing, history, redesign
from study.common.validation import suggestion
from study.config import recipes
from study.config.criteria import Question
from study.config.rules import Rules
from study.config.studyfile import check_slug
from study.errors import UserError
from study.models import Consent, Criterion, Draw, Event, Method, Metric, Output, Pool, Study, Trial
from study.models.studies import new_secret

JSON = dict[str, Any]

FROZEN_RULES = ("question", "criteria", "checks", "image_size", "safety_check", "simulated")
FROZEN_VOTING = ("allow_ties", "allow_both_bad", "adaptive", "methods_per_trial", "samples", "grid")
DECK_RULES = ("checks", "fit", "image_size", "prompts", "safety_check")
CODES = ("access_code", "completion_code", "completion_url")


@transaction.atomic
def create_study(slug: str, pool: Pool, rules: Rules, *, like: Study | None = None) -> Study:
    if Study.objects.filter(slug=check_slug(slug)).exists():
        raise UserError(f"There is already a study with the slug “{slug}”.")
    study = Study.objects.create(slug=slug, pool=pool, config=recipes.config_of(rules))
    text = f"Created the study as a copy of “{like}”" if like else "Created the study"
    history.record(study, Event.Kind.CREATED, text, after=_without_codes(_settings(study)))
    update_study(study, pool, rules)
    return study


@transaction.atomic
def update_study(study: Study, pool: Pool, rules: Rules, *, compare: bool = True) -> list[str]:
    """Change a study's pool and rules. Returns the keys that changed.

    The comparisons follow, unless the caller turns `compare` off to set them itself.
    """
    freezing.lock_and_reread(study)
    before, settings_before = study.rules, _settings(study)
    study.config = recipes.config_of(rules)
    _store_criteria(study)  # First, since it waits for votes that are being stored.
    if freezing.has_votes(study):
        _refuse_frozen_changes(study, before, pool)
    _check_scorers(study, before)
    if pool != study.pool:
        deck.discard(study, study.items.all())
        study.jobs.filter(prompt__isnull=False).delete()
        for model in (Output, Draw, Metric):
            model.objects.filter(method__study=study).delete()
    if not rules.voting.adaptive:
        study.comparisons.update(decided=False)
    study.pool = pool
    study.closes_at = closing_ms(rules)
    study.save(update_fields=["pool", "config", "closes_at", "criteria_version"])
    redesign.follow(study, before)
    _record_wording(study)
    old, new = _differences(settings_before, _settings(study))
    if new:
        text = f"Changed {', '.join(new)}"
        history.record(study, Event.Kind.SETTINGS, text, _without_codes(old), _without_codes(new))
    if compare and new.keys() & {"baseline", "voting.methods_per_trial"}:
        _compare_anew(study)
    if before.voting.votes_per_pair and not rules.voting.votes_per_pair:
        counts.hold_votes(Trial.objects.filter(rater__study=study))
    if any(key.partition(".")[0] in DECK_RULES for key in new):
        deck.refresh_after_commit(study)
    return list(new)


def closing_ms(rules: Rules) -> int | None:
    return int(rules.voting.closes_at.timestamp() * 1000) if rules.voting.closes_at else None


def _compare_anew(study: Study) -> None:
    """A baseline may be named before it is added, but not at the cost of the comparisons that there are."""
    baseline, names = study.rules.baseline, list(study.methods.values_list("name", flat=True))
    if baseline and baseline not in names and study.comparisons.exists():
        raise UserError(f"The baseline “{baseline}” is no method. {suggestion(baseline, names)}")
    comparisons.choose(study, None)


def _refuse_frozen_changes(study: Study, before: Rules, pool: Pool) -> None:
    old, new = before.model_dump(mode="json"), study.rules.model_dump(mode="json")  # As JSON, criteria have an order.
    changed = [key for key in FROZEN_RULES if old[key] != new[key]]
    changed += [f"voting.{key}" for key in FROZEN_VOTING if old["voting"][key] != new["voting"][key]]
    changed += ["prompts"] if pool != study.pool else []
    if changed:
        raise freezing.refusal(study, f"its “{changed[0]}” cannot change")


def _check_scorers(study: Study, before: Rules) -> None:
    for selector in study.methods.filter(kind=Method.SELECT):
        scorer = selector.settings["scorer"]
        if before.scorers.get(scorer, {}) != study.scorer_settings(scorer) and selector.outputs.exists():
            raise UserError(f"“{selector}” has outputs that {scorer} chose, so scorers.{scorer} cannot change.")


def _store_criteria(study: Study) -> None:
    rules = study.rules
    buttons = rules.voting.model_dump(include={"allow_ties", "allow_both_bad"})
    wanted = [
        {
            "name": each.name,
            "position": at,
            "kind": each.kind,
            "options": each.model_dump(exclude={"name", "kind"}) | buttons,
        }
        for at, each in enumerate(rules.asked)
    ]
    defaults = Question(question=rules.question).model_dump(exclude={"kind"})  # Format 2 stored fewer options.
    stored = study.criteria.values("name", "position", "kind", "options")
    if [row | {"options": defaults | row["options"]} for row in stored] == wanted:
        return
    # A browser that holds one of these still shows the old question.
    counts.delete(Trial.objects.pending().filter(rater__study=study))
    study.criteria.all().delete()
    Criterion.objects.bulk_create(Criterion(study=study, **fields) for fields in wanted)
    study.criteria_version = new_secret()


def _settings(study: Study) -> JSON:
    """With the defaults of keys that the study's release did not have, so that those do not look changed."""
    return study.rules.model_dump(mode="json") | {"prompts": study.pool.name}


def _differences(before: JSON, after: JSON, section: str = "") -> tuple[JSON, JSON]:
    """The old and the new values of the keys that differ, under names such as voting.target_votes."""
    old: JSON = {}
    new: JSON = {}
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key), after.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            inner_old, inner_new = _differences(was, now, f"{section}{key}.")
            old |= inner_old
            new |= inner_new
        elif was != now:
            old[section + key], new[section + key] = was, now
    return old, new


def _without_codes(settings: JSON) -> JSON:
    """The history says only whether there is a code."""
    public = {key: _without_codes(value) if isinstance(value, dict) else value for key, value in settings.items()}
    return {key: bool(value) if key.endswith(CODES) else value for key, value in public.items()}


def _record_wording(study: Study) -> None:
    latest = study.consents.order_by("version").last()
    wording = {"instructions": study.rules.instructions, "text": study.rules.consent}
    if latest is None or any(getattr(latest, field) != text for field, text in wording.items()):
        Consent.objects.create(study=study, version=latest.version + 1 if latest else 1, **wording)
