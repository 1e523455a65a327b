"""A study's settings: a form for each section, which notices other people's changes and asks before drastic ones."""

from typing import Any

from django import forms
from django.utils.crypto import salted_hmac

from analysis.wording import listed
from generation.scorers.catalog import WriterSettings
from study.actions import illustrations
from study.actions.studies import FROZEN_RULES, FROZEN_VOTING, closing_ms
from study.common.hashing import digest
from study.common.validation import validated
from study.config import recipes
from study.config.panel import Panel
from study.config.rules import Checks, Rules, Voting
from study.console import untrusted_settings
from study.console.forms.base import Form, Uploads
from study.console.forms.schema import JSON, SchemaForm
from study.errors import UserError
from study.models import Study
from study.queries import readiness

SECRETS = {"voting": ["access_code"], "panel": ["completion_code", "completion_url"]}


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
            for section, keys in SECRETS.items():
                for key in keys:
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


def lacking_pictures(study: Study, rules: Rules) -> list[str]:
    stored = set(study.illustrations.values_list("name", flat=True))
    return [name for name in illustrations.named(rules) if name not in stored]


def require_pictures(study: Study, rules: Rules) -> None:
    """Only for pictures that the texts did not show before, so that an old fault does not bar every other change."""
    new = [name for name in lacking_pictures(study, rules) if name not in illustrations.named(study.rules)]
    if new:
        illustrations.check(new)
        raise UserError(f"There is no picture called {listed([f'“{name}”' for name in new])}. Upload it first.")


def without_secrets(rules: Rules) -> Rules:
    """For those who may only view a study. With these codes they could vote, or claim pay."""
    sections = {name: getattr(rules, name) for name in SECRETS if getattr(rules, name)}
    blank = {name: section.model_copy(update=dict.fromkeys(SECRETS[name], "")) for name, section in sections.items()}
    return rules.model_copy(update=blank)


def consequences(study: Study, rules: Rules) -> list[str]:
    """What these rules would do at once to a study that has raters, and a researcher may not expect."""
    if study.state not in (Study.State.OPEN, Study.State.PAUSED):
        return []
    found = []
    if rules.safety_check and not study.rules.safety_check:
        found.append(
            "With the safety check on, raters get no image until it has been screened. "
            "That may leave them without any pair until you run the check under Generation."
        )
    future = Study(pk=study.pk, config=recipes.config_of(rules), closes_at=closing_ms(rules))
    reason = readiness.reason_to_close(future)
    if reason:
        found.append(f"The study will close at once, because {reason}.")
    return found


def ask_first(form: forms.BaseForm, warnings: list[str]) -> None:
    """Refuse until the researcher has ticked a box under these very warnings, which this adds to the form."""
    name = f"confirm_{digest(warnings)[:8]}"
    if warnings and not form.data.get(form.add_prefix(name)):
        form.fields = {name: forms.BooleanField(label="I want this", required=False), **form.fields}
        raise UserError(" ".join([*warnings, "If you want this, tick the box below and try again."]))


def _version(study: Study) -> str:
    """Keyed, or it would let a viewer test guesses at the codes."""
    return salted_hmac("settings", digest(study.config), algorithm="sha256").hexdigest()[:32]
