"""A study's settings: a form for each section, which notices other people's changes and asks before drastic ones."""

from typing import Any

from django import forms
from django.utils.crypto import salted_hmac

from generation.scorers.catalog import WriterSettings
from study.actions import illustrations
from study.actions.studies import FROZEN_RULES, FROZEN_VOTING
from study.common.hashing import digest
from study.common.validation import validated
from study.config import recipes
from study.config.panel import Panel
from study.config.rules import Checks, Rules, Voting
from study.console.forms.base import Form, Uploads
from study.console.forms.schema import JSON, SchemaForm
from study.errors import UserError
from study.models import Study
from study.server import untrusted_settings
from study.server.guards import SECRETS, require_pictures


class RulesForms:
    """`voted` locks the settings that votes rest on, and without `edits` the codes are left out."""

    def __init__(self, study: Study, data: Any, *, voted: bool, edits: bool) -> None:
        self.study, config = study, study.config
        # A form keeps what it was opened with. If votes have come since, a change to a locked setting is then refused.
        self.version = data.get("version", "") if data else _version(study)
        self.locked = "locked" in data if data else voted
        sections: JSON = {"voting": {}, "checks": None, "panel": None, "scorers": {}, "question_writer": None}
        own_checks = {"pairs": (config["checks"] or {}).get("pairs", [])}
        endpoint = {"endpoint": (config["question_writer"] or {}).get("endpoint")}
        self.general = SchemaForm(Rules, data, config, "rules", fixed=sections)
        self.voting = SchemaForm(Voting, data, config["voting"], "voting")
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
        self.sections = {name: getattr(self, name) for name in sections if name != "scorers"}
        if self.locked:
            self.general.freeze(FROZEN_RULES)
            self.voting.freeze(FROZEN_VOTING)
            self.checks.freeze(self.checks.fields)
        if not edits:
            for section in SECRETS.keys() & self.sections:
                for key in SECRETS[section]:
                    del self.sections[section].fields[key]

    @property
    def is_outdated(self) -> bool:
        return self.version != _version(self.study)

    def is_valid(self) -> bool:
        return all([form.is_valid() for form in (self.general, *self.sections.values(), *self.scorers.values())])  # noqa: C419 - each shows its errors

    def rules(self) -> Rules:
        """The caller holds the study's lock, and has read the study since."""
        if self.is_outdated:
            raise UserError("The settings were changed after you opened this page, and saving would undo that.")
        given = {name: form.values for name, form in self.sections.items()}
        scorers = {name: form.values for name, form in self.scorers.items()}
        rules = validated(Rules, (self.general.values or {}) | given | {"scorers": scorers})
        untrusted_settings.check_rules(rules, self.study.rules)
        require_pictures(self.study, rules)
        return rules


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
