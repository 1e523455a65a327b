"""What was compared: the methods, prompts and images that raters really saw."""

from collections import defaultdict
from collections.abc import Iterator

from analysis.results import Results
from analysis.wording import counted, listed, versus
from generation.outside.settings import OPERATIONAL
from study.models import Event, Method, Study
from study.publish.privacy import public
from study.queries.course import Step
from study.queries.missing_work import candidates_from
from study.queries.pairs import pairs_of


def describe(method: Method, methods: list[Method]) -> str:
    """A method's recipe in words, if it has one. Of a folder on the researcher's disk, only the last part is named."""
    if method.kind == Method.IMPORT:
        return method.settings["description"].rstrip(".")
    if method.kind == Method.SELECT:
        sources = [other for other in methods if other.name in method.sources]
        fields = [f"{candidates_from(method, source) or 'all'} candidates from {source.name}" for source in sources]
        return f"the best by {method.settings['scorer']} of {_all(fields)}"
    settings = {name: value for name, value in public(method.settings).items() if value not in (None, "", [], {})}
    settings["revision"] = method.revision[:12] or settings.get("revision")
    record = method.draws.values_list("candidate__provenance", flat=True).first() or {}
    if "guidance" in settings:
        settings["guidance"] = record.get("guidance", settings["guidance"])  # A distilled model ignores the setting.
    for name in ("use_reference", *OPERATIONAL) + (() if "lora" in settings else ("lora_scale",)):
        settings.pop(name, None)
    model = settings.pop("model", "") or " ".join(settings.pop("command", []))
    details = [f"{name.replace('_', ' ')} {value}" for name, value in settings.items() if value is not None]
    if "reference" in record:
        details.append("given the reference photo")
    return ", ".join([f"{method.kind} on {model}", *details])


def _all(names: list[str]) -> str:
    return listed(names, len(names))


def compared(study: Study, found: Results) -> Iterator[str]:
    stored, summary, pool = list(study.methods.all()), found.summary, study.pool
    recipes = {method.name: describe(method, stored) for method in stored}
    named = {name: f"{name} ({recipe})" if recipe else name for name, recipe in recipes.items()}
    size, voted = pool.prompts.count(), summary.methods
    origin = f" from the pool “{pool}”" if pool.source == pool.credit else ""
    origin += f" ({pool.credit.rstrip('.')})" if pool.credit else ""
    if not voted:
        names = f": {_all(list(named.values()))}" if named else ""
        yield f"The study is to compare {counted(len(named), 'method')} on {counted(size, 'prompt')}{origin}{names}."
        return
    prompts = counted(size, "prompt") if summary.prompts == size else f"{summary.prompts:,} of {size:,} prompts"
    methods = [words for name, words in named.items() if name in voted]
    yield f"We compared {counted(len(methods), 'method')} on {prompts}{origin}: {_all(methods)}."
    sources = {name for method in stored if method.name in voted for name in method.sources}
    drawn = [named[name] for name in named if name in sources - voted and recipes[name]]
    if drawn:
        yield f"Candidates came from {_all(drawn)}."
    unseen = [name for name in named if name not in voted | sources]
    if unseen:
        yield f"The study also held {_all(unseen)}, on which no votes were counted."


def additions(steps: list[Step], found: Results) -> Iterator[str]:
    """What joined the study after voting began, and has votes."""
    votes, voted = found.summary.votes, found.summary.methods
    pairs = {(each.a, each.b) for each in found.summary.comparisons if each.votes}
    joined: dict[str, int] = {}
    met: dict[tuple[str, str], int] = {}
    for step in steps:
        event = step.event
        if event.kind == Event.Kind.METHOD and event.before is None:
            joined[event.after["name"]] = step.counted
        elif event.kind == Event.Kind.METHOD and event.after and event.before["name"] in joined:
            joined[event.after["name"]] = joined.pop(event.before["name"])  # It may have been renamed.
        elif event.kind == Event.Kind.COMPARISONS and "compare" in event.after:
            new = [(a, b) for a, b in event.after["compare"] if [a, b] not in event.before["compare"]]
            met |= dict.fromkeys(new, step.counted)
    late = defaultdict(list)
    for name, before in joined.items():
        if before and name in voted:
            late[before].append(name)
    for (a, b), before in met.items():
        if (a, b) in pairs and before > max(joined.get(a, 0), joined.get(b, 0)):
            late[before].append(f"the comparison {versus(a, b)}")
    for before, names in sorted(late.items()):
        yield f"We added {_all(names)} after {before:,} of the {votes:,} votes."
    edits = [step.counted for step in steps if step.event.kind == Event.Kind.PROMPTS and 0 < step.counted < votes]
    if edits:
        yield f"The pool of prompts was edited during voting, first after {counted(edits[0], 'vote')}."


def images(study: Study, found: Results) -> Iterator[str]:
    voted = found.summary.methods
    lacking = [f"{sum(why.values()):,} for {method}" for method, why in found.lacking.items() if method in voted]
    if lacking:
        yield f"Pairs that lacked an image were left out (images missing: {_all(lacking)})."
    yield found.withdrawals
    rated = {(each.a, each.b) for each in found.summary.comparisons if each.overall_win_rate is not None}
    counts = [count for sides, count in pairs_of(study).overall.items() if sides in rated]
    same, pairs = sum(identical for identical, _ in counts), sum(pairs for _, pairs in counts)
    if same:
        yield f"In {same:,} of the {pairs:,} pairs both methods gave the same image; these were not shown."
