"""A study's settings: a form for each section, which notices other people's changes and asks before drastic ones."""

from functools import partial
from typing import Any

from django import forms
from django.utils.crypto import salted_hmac

from generation.scorers.catalog import WriterSettings
from study.actions import illustrations
from study.actions.studies import FROZEN_RULES, FROZEN_VOTING
from study.common.hashing import digest
from study.common.validation import validated
from study.config import recipes
from study.config.criteria import MOST_CRITERIA, SOLE_NAME
from study.config.panel import Panel
from study.config.practice import Practice
from study.config.rules import Checks, Rules, Voting
from study.console.forms.base import Form, Uploads
from study.console.forms.questions import CriterionForm, PracticeTrialForm, SurveyQuestionForm
from study.console.forms.rows import Rows
from study.console.forms.schema import JSON, SchemaForm
from study.errors import UserError
from study.models import Study
from study.server import untrusted_settings
from study.server.guards import SECRETS, require_pictures

OF_A_TRIAL = ("methods_per_trial", "samples", "grid")
SECTIONS = ("criteria", "voting", "checks", "panel", "practice", "survey", "scorers", "question_writer")
MOST_ROWS = 20


class RulesForms:
    """`voted` locks the settings that votes rest on, and without `edits` the codes are left out.

    A button that adds, moves or removes a row saves nothing. `rearranged` then names its list.
    """

    def __init__(self, study: Study, data: Any, *, voted: bool, edits: bool) -> None:
        self.study, self.data, self.config = study, data, study.rules.model_dump(mode="json")
        # A form keeps what it was opened with. If votes have come since, a change to a locked setting is then refused.
        self.version = data.get("version", "") if data else _version(study)
        self.locked = "locked" in data if data else voted
        self.button, self.rearranged = data.get("rearrange", "") if data else "", ""
        self.whole = Form(data, prefix="rules")  # For refusals that are about no one section.
        self._add_questions()
        self._add_trial()
        self._add_sections()
        self._add_practice_and_survey()
        if self.locked:
            self.question.freeze(FROZEN_RULES)
            self.general.freeze(FROZEN_RULES)
            self.trial.freeze(FROZEN_VOTING)
            self.voting.freeze(FROZEN_VOTING)
            self.checks.freeze(self.checks.fields)
        for section, keys in () if edits else SECRETS.items():
            for key in keys:
                del getattr(self, section).fields[key]
        for form in [*self._forms(), self.question, self.practice] if self.button else ():
            form.unbind()

    def _add_questions(self) -> None:
        """The one question of a plain study becomes its first criterion."""
        self.question = SchemaForm(Rules, self._if_sent("rules-question"), self.config, "rules", only=["question"])
        self.criteria = Rows(
            CriterionForm, self.data, self.config["criteria"], "criteria", MOST_CRITERIA, frozen=self.locked
        )
        self._rearrange(self.criteria, None if self.criteria else {"name": SOLE_NAME, **_typed(self.question)})
        self.names = [str(form["name"].value() or "").strip() for form in self.criteria.forms.values()]

    def _add_trial(self) -> None:
        self.trial = SchemaForm(Voting, self.data, self.config["voting"], "voting", only=OF_A_TRIAL)
        self.trial.fields["methods_per_trial"].help_text += " Leave it empty for two, or for one if raters rate."
        if self.trial.initial["methods_per_trial"] <= 2:
            self.trial.initial["methods_per_trial"] = None
        self.baseline = SchemaForm(Rules, self.data, self.config, "rules", only=["baseline"])
        methods = self.study.methods.values_list("name", flat=True)
        self.baseline.offer("baseline", [*methods, self.config["baseline"]], "None")

    def _add_sections(self) -> None:
        data, config = self.data, self.config
        own_checks = {"pairs": (config["checks"] or {}).get("pairs", [])}
        endpoint = {"endpoint": (config["question_writer"] or {}).get("endpoint")}
        general = config.keys() - {"question", "baseline", *SECTIONS}
        self.general = SchemaForm(Rules, data, config, "rules", only=general)
        self.voting = SchemaForm(
            Voting, data, config["voting"], "voting", only=config["voting"].keys() - set(OF_A_TRIAL)
        )
        self.checks = SchemaForm(
            Checks, data, config["checks"], "checks", fixed=own_checks, switch="Use attention checks"
        )
        self.panel = SchemaForm(Panel, data, config["panel"], "panel", switch="Recruit from a paid panel")
        self.question_writer = SchemaForm(
            WriterSettings, data, config["question_writer"], "writer", fixed=endpoint, switch="Write missing questions"
        )
        self.scorers = {
            name: SchemaForm(model, data, config["scorers"].get(name), f"scorer-{name}")
            for name, model in recipes.scorer_kinds().items()
        }

    def _add_practice_and_survey(self) -> None:
        practice, survey = self.config["practice"] or {}, self.config["survey"] or {}
        pictures = list(self.study.illustrations.order_by("name").values_list("name", flat=True))
        trial = partial(PracticeTrialForm, self.names, pictures)
        self.trials = Rows(trial, self.data, practice.get("trials", []), "trials", MOST_ROWS)
        self.survey = Rows(SurveyQuestionForm, self.data, survey.get("questions", []), "survey", MOST_ROWS)
        self._rearrange(self.trials)
        self._rearrange(self.survey)
        sent = self._if_sent("practice-must_get_right")
        self.practice = SchemaForm(Practice, sent, practice, "practice", fixed={"trials": []})

    def _if_sent(self, field: str) -> Any:
        """The data for a form that the page shows only at times."""
        return self.data if self.data and field in self.data else None

    def _rearrange(self, rows: Rows, new: JSON | None = None) -> None:
        if rows.rearrange(self.button, new):
            self.rearranged = rows.prefix

    def _forms(self) -> list[SchemaForm]:
        rows = [form for each in (self.criteria, self.trials, self.survey) for form in each.forms.values()]
        sections = [self.general, self.trial, self.baseline, self.voting, self.checks, self.panel, self.question_writer]
        return [*sections, *self.scorers.values(), *rows]

    @property
    def is_outdated(self) -> bool:
        return self.version != _version(self.study)

    def is_valid(self) -> bool:
        checked = [form.is_valid() for form in self._forms()]  # Each shows its errors.
        if not (self.trials and all(checked)):
            self.practice.unbind()
        else:
            self.practice.fixed["trials"] = self.trials.values
            checked.append(self.practice.is_valid())
        # A browser sends no field that is locked.
        return all(checked) and (bool(self.criteria) or self.locked or self.question.is_valid())

    def rules(self) -> Rules:
        """The caller holds the study's lock, and has read the study since."""
        if self.is_outdated:
            raise UserError("The settings were changed after you opened this page, and saving would undo that.")
        given: JSON = _merged(self.general, self.baseline) | {
            "criteria": self.criteria.values,
            "voting": _merged(self.trial, self.voting),
            "practice": self.practice.values if self.trials else None,
            "survey": {"questions": self.survey.values} if self.survey else None,
            "scorers": {name: form.values for name, form in self.scorers.items()},
            **{name: getattr(self, name).values for name in ("checks", "panel", "question_writer")},
        }
        if not self.criteria:
            given |= _typed(self.question)
        if self.trial.cleaned_data["methods_per_trial"] is None:
            del given["voting"]["methods_per_trial"]
        rules = validated(Rules, given)
        untrusted_settings.check_rules(rules, self.study.rules)
        require_pictures(self.study, rules)
        return rules


def _typed(form: SchemaForm) -> JSON:
    return {field.name: field.value() for field in form}


def _merged(*parts: SchemaForm) -> JSON:
    return {key: value for form in parts for key, value in (form.values or {}).items()}


class PicturesForm(Form):
    pictures = Uploads(illustrations.MAX_BYTES, ".png,.jpg,.jpeg,.webp", "PNG, JPEG or WebP files.")

    def __init__(self, study: Study, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.study = study

    def prepared(self) -> dict[str, bytes]:
        """A file takes the name that the texts have for it, which may include a folder."""
        names = {name.rpartition("/")[2]: name for name in illustrations.named(self.study.rules)}
        files = {names.get(file.name, file.name): file for file in self.cleaned_data["pictures"]}
        if len({*files, *self.study.illustrations.values_list("name", flat=True)}) > illustrations.MOST:
            raise UserError(f"A study can have {illustrations.MOST} pictures at most. Remove some first.")
        return {name: illustrations.prepare(file.read(), name) for name, file in files.items()}


def ask_first(form: forms.BaseForm, warnings: list[str]) -> None:
    """Refuse until the researcher has ticked a box under these very warnings, which this adds to the form."""
    name = f"confirm_{digest(warnings)[:8]}"
    if warnings and not form.data.get(form.add_prefix(name)):
        form.fields = {name: forms.BooleanField(label="I want this", required=False), **form.fields}
        raise UserError(" ".join([*warnings, "If you want this, tick the box below and try again."]))


def _version(study: Study) -> str:
    """Keyed, or it would let a viewer test guesses at the codes."""
    return salted_hmac("settings", digest(study.config), algorithm="sha256").hexdigest()[:32]
