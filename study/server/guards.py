"""What the console and the API both check before they change a study or give out something of it."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest

from analysis.wording import listed
from generation import registry
from study.actions import illustrations
from study.actions.studies import closing_ms
from study.config import recipes
from study.config.rules import Rules
from study.errors import UserError
from study.models import Job, Method, Study
from study.queries import freshness, readiness
from study.server import access
from study.workers import supervisor

SECRETS = {
    "voting": ["access_code"],
    "panel": ["completion_code", "completion_url"],
    "practice": ["failed_completion_code", "failed_completion_url"],
}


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


def guard_pool(user: User, study: Study, writer: dict[str, Any] | None) -> None:
    if writer and not study.rules.question_writer and not access.may_edit_pool(user, study.pool):
        raise UserError("A question writer would add to the pool, which a study that you may not edit also uses.")


def is_outdated(job: Job) -> bool:
    """A withdrawn vote or a reported image must not leave in a file that was made earlier."""
    return bool(job.study and job.result and job.result.get("download_hash") != freshness.download_hash(job.study))


def all_outside(methods: list[Method]) -> bool:
    """Whether the study has images to draw, and needs no PyTorch for them."""
    kinds = {method.kind for method in methods} - {Method.IMPORT}
    return bool(kinds) and kinds <= set(registry.OUTSIDE)


def require_means(study: Study, scorer: str) -> None:
    """To run the scorer or, without one, to draw the missing images."""
    if scorer or not all_outside(list(study.methods.all())):
        supervisor.require_worker()
    if scorer:
        recipes.require_scorer(scorer)


def address(request: HttpRequest, path: str) -> str:
    """A link to give to others."""
    return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + path
