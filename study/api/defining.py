"""From the keys of a study file, sent as JSON, to a study. Nothing in them may name a path, a program or a URL."""

from typing import Any

from django.db import transaction
from ninja.errors import HttpError
from pydantic import Field

from analysis.wording import listed
from study.actions import curating, freezing, illustrations, images, methods, pools, sharing, studies
from study.api import pools as pool_routes
from study.api.callers import Caller
from study.api.pools import Credit, Prompts
from study.api.schemas import JSON, Hash
from study.common.validation import validated
from study.config import recipes
from study.config.rules import Rules
from study.config.sections import Section
from study.config.studyfile import check_slug
from study.errors import UserError
from study.media import storage
from study.models import Image, Method, Pool, Role, Study
from study.server import guards, untrusted_settings

EXAMPLE: Any = {"slug": "nightly", "prompts": [{"id": "p1", "text": "a red kite"}], "baseline": "before"}


class Parts(Section):
    """What a study has besides its settings and its prompts."""

    methods: dict[str, JSON] = Field({}, max_length=1000, description="By name: each one's `kind` and settings.")
    compare: list[list[str]] | None = Field(
        None, max_length=10_000, description="The methods that meet. A name that is no method yet becomes an import."
    )
    files: dict[str, Hash] = Field(
        {}, description="Uploaded images, by the file names that texts, practice trials and attention checks use."
    )


class NewStudy(Parts, Rules):
    model_config = {"json_schema_extra": {"examples": [EXAMPLE]}}

    slug: str = Field(description="Up to 60 letters, digits, hyphens and underscores. It is part of the raters' link.")
    prompts: Prompts | None = Field(None, description="They become a pool of the study's own.")
    credit: Credit = Field(Credit(), description="For those prompts.")
    pool: str | None = Field(None, description="Instead of prompts, the name of one of your pools.")


class Changes(Parts):
    """Any key of a study's settings may stand beside these. Sections are merged, and null restores a default."""

    model_config = {"extra": "allow", "json_schema_extra": {"examples": [{"voting": {"target_votes": 500}}]}}

    confirm: bool = Field(False, description="Go ahead even if this closes a running study or withholds its images.")


def create(caller: Caller, new: NewStudy, sent: JSON) -> None:
    """Or accept that the study exists, if the caller may edit it and it is as the keys that were `sent` describe it."""
    if bool(new.prompts) == bool(new.pool):
        raise UserError("Give either prompts or the name of a pool.")
    with transaction.atomic():
        if Study.objects.filter(slug=check_slug(new.slug)).exists():
            return _require_same(caller, new, sent)
        rules = _rules(new.model_dump(include=set(Rules.model_fields)))
        _check(rules, Rules(), new.files)
        study = studies.create_study(new.slug, _pool(caller, new), rules)
        if caller.user:
            sharing.take_ownership(study, caller.user)
            guards.guard_pool(caller.user, Study(pool=study.pool, config={}), rules.question_writer)
        return _add_parts(caller, study, new, Rules())


@transaction.atomic
def change(caller: Caller, study: Study, changes: Changes) -> None:
    freezing.lock_and_reread(study)
    before, rules = study.rules, _changed(study.rules, changes.model_extra or {})
    _check(rules, before, changes.files)
    if caller.user:
        guards.guard_pool(caller.user, study, rules.question_writer)
    warnings = guards.consequences(study, rules) if rules != before else []
    if warnings and not changes.confirm:
        raise HttpError(409, " ".join([*warnings, "If you want this, send it again with confirm."]))
    studies.update_study(study, study.pool, rules)
    _add_parts(caller, study, changes, before)


def _rules(settings: JSON) -> Rules:
    rules = validated(Rules, settings)
    return rules.model_copy(update={"scorers": {name.lower(): each for name, each in rules.scorers.items()}})


def _changed(rules: Rules, changes: JSON) -> Rules:
    whole = {"criteria": changes["criteria"] or {}} if "criteria" in changes else {}  # Their order matters.
    return _rules(_merged(rules.model_dump(mode="json"), changes) | whole)


def _merged(before: Any, changes: Any) -> Any:
    """A JSON merge patch, whose keys may be in any letter case."""
    if not isinstance(changes, dict):
        return changes
    merged = dict(before) if isinstance(before, dict) else {}
    for written, value in changes.items():
        key = written.lower() if written.lower() in merged else written
        if value is None and key in merged:
            del merged[key]
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


def _check(rules: Rules, before: Rules, files: dict[str, str]) -> None:
    """Attention checks may name files if each is an upload, since no path is then read."""
    pairs = rules.checks.pairs if rules.checks else []
    if pairs != (before.checks.pairs if before.checks else []):
        for name in (name for pair in pairs for name in (pair.good, pair.bad) if name not in files):
            raise UserError(f"An attention check names “{name}”. Give it under “files”, or use the command line.")
    untrusted_settings.check_rules(rules, before.model_copy(update={"checks": rules.checks}))


def _pool(caller: Caller, new: NewStudy) -> Pool:
    if not new.prompts:
        pool = caller.own_pools().filter(name=new.pool).first()
        if pool:
            return pool
        raise UserError(f"You have no pool called “{new.pool}”.")
    pool = curating.create_pool(curating.free_name(f"{new.slug}-prompts"), caller.user)
    pool_routes.fill(caller, pool, new.prompts)
    pools.set_credit(pool, new.credit.source or Pool.OF_STUDY + new.slug, new.credit.licence)
    return pool


def _add_parts(caller: Caller, study: Study, parts: Parts, before: Rules) -> None:
    ids = caller.images(parts.files.values())
    files = {name: ids[sha256] for name, sha256 in parts.files.items()}
    _store_pictures(study, files, before)
    _supply_checks(study, files)
    images.arrived(files.values())
    had = {method.name: method.settings for method in study.methods.all()}
    named = {name: {"kind": Method.IMPORT} for group in parts.compare or [] for name in group if name not in had}
    specs = {name: _method(name, table) for name, table in (parts.methods | named | parts.methods).items()}
    for name, (_, settings) in specs.items():
        untrusted_settings.check_settings(f"“{name}”", settings, had.get(name, {}))
    if parts.compare is None:
        with methods.comparing_all(study):
            _save_methods(study, specs)
    else:
        _save_methods(study, specs)
        methods.set_comparisons(study, [tuple(group) for group in parts.compare])


def _method(name: str, table: JSON) -> tuple[str, JSON]:
    kind = str(table.get("kind", Method.IMPORT)).lower()
    return kind, recipes.method_settings(name, kind, {key: table[key] for key in table if key != "kind"})


def _save_methods(study: Study, specs: dict[str, tuple[str, JSON]]) -> None:
    """Selectors come last, since their sources must exist."""
    for name, (kind, settings) in sorted(specs.items(), key=lambda item: item[1][0] == Method.SELECT):
        methods.save_method(study, name, kind, settings)


def _store_pictures(study: Study, files: dict[str, int], before: Rules) -> None:
    names = illustrations.named(study.rules)
    illustrations.check([name for name in names if name not in illustrations.named(before)])
    paths = {name: Image.objects.get(pk=files[name]).path for name in names if name in files}
    illustrations.store(study, {name: illustrations.prepare(storage.read(path), name) for name, path in paths.items()})
    lacking = [name for name in guards.lacking_pictures(study, study.rules) if name not in illustrations.named(before)]
    if lacking:
        raise UserError(f"There is no picture called {listed([f'“{name}”' for name in lacking])} under “files”.")


def _supply_checks(study: Study, files: dict[str, int]) -> None:
    from study.actions import applying  # It brings polars, which most calls do without.

    pairs = study.rules.checks.pairs if study.rules.checks else []
    if not all(pair.good in files and pair.bad in files for pair in pairs):
        return  # They are those that the study had.
    for pair in pairs:
        if not study.pool.prompts.filter(key=pair.prompt).exists():
            raise UserError(f"An attention check names the prompt id “{pair.prompt}”, which the pool lacks.")
        if files[pair.good] == files[pair.bad]:
            raise UserError(f"The attention check for prompt {pair.prompt} has the same image on both sides.")
    applying.supply_checks(study, [(pair.prompt, files[pair.good], files[pair.bad]) for pair in pairs])


def _require_same(caller: Caller, new: NewStudy, sent: JSON) -> None:
    study = caller.studies(Role.EDITOR).filter(slug=new.slug).first()
    if study is None:
        raise HttpError(409, f"The slug “{new.slug}” is taken. Choose another.")
    settings = {key.lower(): value for key, value in sent.items() if key.lower() in Rules.model_fields}
    had, wanted = recipes.config_of(study.rules), recipes.config_of(_changed(study.rules, settings))
    differing = [key for key in wanted if wanted[key] != had[key]]
    if not (pool_routes.holds(study.pool, new.prompts) if new.prompts else study.pool.name == new.pool):
        differing.append("prompts")
    stored = {each.name: each for each in study.methods.all()}
    if not all(name in stored and _is_as_given(stored[name], table) for name, table in new.methods.items()):
        differing.append("methods")
    if not {tuple(group) for group in new.compare or []} <= set(study.arms().values()):
        differing.append("compare")
    if differing:
        raise HttpError(
            409, f"The study “{study}” exists, and differs in {listed(differing)}. Change it, or choose another slug."
        )


def _is_as_given(method: Method, table: JSON) -> bool:
    kind, settings = _method(method.name, table)
    return kind == method.kind and all(method.settings.get(key) == settings[key] for key in table if key in settings)
