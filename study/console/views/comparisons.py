"""Choosing which methods meet, and retiring a comparison that has votes."""

from itertools import permutations

from django.http import Http404, HttpResponse

from study.actions import comparisons, freezing, methods
from study.common.hashing import digest
from study.console.pages import Request, attempt, chosen_id, done, go, show, study_page
from study.errors import UserError
from study.models import Role, Study


@study_page(see=Role.EDITOR)
def choose(request: Request, study: Study) -> HttpResponse:
    """Pairs are ticked in a table. A baseline, and trials of more or fewer methods, leave nothing to tick."""
    if request.method == "POST":
        with attempt(request):
            freezing.lock_and_reread(study)
            if request.POST.get("version") != _version(study):
                raise UserError("The comparisons were changed after you opened this page. These are the present ones.")
            if _by_hand(study):
                _set_ticked(study, request.POST.getlist("pair"))
            else:
                methods.set_comparisons(study, None)
            done(request, f"Set the comparisons to {_in_words(study)}")
            return go("methods", study.slug)
    listed, voted, retired = list(study.methods.all()), freezing.voted_comparisons(study), study.arms(retired=True)
    keys = _keys(study)
    context = {
        "methods": listed,
        "rows": [(a, [(b, f"{a.pk}-{b.pk}") for b in listed]) for a in listed] if _by_hand(study) else None,
        "ticked": {key for pk, key in keys.items() if pk in voted or pk not in retired},
        "fixed": {keys[pk] for pk in voted},
        "comparisons": [(pk, names, pk in retired, pk in voted) for pk, names in study.arms().items()],
        "follows_rules": comparisons.follow_rules(study),
        "any_retired": bool(retired),
        "version": _version(study),
    }
    return show(request, "comparisons", "Comparisons", tab="methods", **context)


@study_page(see=Role.EDITOR)
def retire(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        retiring = "retire" in request.POST
        names = study.arms().get(chosen_id(request, "retire" if retiring else "resume"))
        if names is None:
            raise Http404
        with attempt(request):
            methods.set_retired(study, names, retiring)
            done(request, f"{'Retired' if retiring else 'Brought back'} {comparisons.versus([names])}")
    return go("comparisons", study.slug)


def _by_hand(study: Study) -> bool:
    return study.rules.voting.methods_per_trial == 2 and not study.rules.baseline


def _keys(study: Study) -> dict[int, str]:
    return {pk: "-".join(map(str, ids)) for pk, ids in study.arms("id").items()}


def _set_ticked(study: Study, sent: list[str]) -> None:
    """Those that stay keep their order. One with votes has no box to change: it stays, retired or not."""
    keys, voted = _keys(study), freezing.voted_comparisons(study)
    ticked = set(sent) | {keys[pk] for pk in voted}
    names = {f"{a.pk}-{b.pk}": (a.name, b.name) for a, b in permutations(study.methods.all(), 2)}
    pairs = [names[key] for key in dict.fromkeys([*keys.values(), *names]) if key in ticked]
    methods.set_comparisons(study, pairs, [pair for pk, pair in study.arms(retired=True).items() if pk in voted])


def _in_words(study: Study) -> str:
    return ", ".join(" vs ".join(names) for names in study.arms(retired=False).values()) or "none"


def _version(study: Study) -> str:
    return digest(list(comparisons.current(study).items()), _by_hand(study))[:32]
