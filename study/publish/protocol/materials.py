"""What was compared: the methods, prompts and images that raters really saw."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from analysis.results import Results
from analysis.wording import counted, listed
from generation.outside.settings import OPERATIONAL
from study.models import Event, Method, Study
from study.publish.privacy import public
from study.publish.protocol import words
from study.publish.protocol.words import each_of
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
        return f"the best by {method.settings['scorer']} of {each_of(fields)}"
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


def compared(study: Study, found: Results) -> Iterator[str]:
    stored, summary, pool = list(study.methods.all()), found.summary, study.pool
    recipes = {method.name: describe(method, stored) for method in stored}
    named = {name: f"{name} ({recipe})" if recipe else name for name, recipe in recipes.items()}
    size, voted = pool.prompts.count(), summary.methods
    origin = f" from the pool “{pool}”" if pool.source == pool.credit else ""
    origin += f" ({pool.credit.rstrip('.')})" if pool.credit else ""
    if not voted:
        names = f": {each_of(list(named.values()))}" if named else ""
        yield f"The study is to compare {counted(len(named), 'method')} on {counted(size, 'prompt')}{origin}{names}."
        return
    prompts = counted(size, "prompt") if summary.prompts == size else f"{summary.prompts:,} of {size:,} prompts"
    methods = [text for name, text in named.items() if name in voted]
    yield f"We compared {counted(len(methods), 'method')} on {prompts}{origin}: {each_of(methods)}."
    baseline, met = study.rules.baseline, [(each.a, each.b) for each in summary.comparisons if each.votes]
    if len(met) > 1 and all(baseline in sides for sides in met):
        yield f"Every other method was compared with the baseline, {baseline}."
    sources = {name for method in stored if method.name in voted for name in method.sources}
    drawn = [named[name] for name in named if name in sources - voted and recipes[name]]
    if drawn:
        yield f"Candidates came from {each_of(drawn)}."
    unseen = [name for name in named if name not in voted | sources]
    if unseen:
        yield f"The study also held {each_of(unseen)}, on which no votes were counted."


def additions(study: Study, steps: list[Step], votes: int, found: Results) -> Iterator[str]:
    """What joined the study after voting began, and has votes."""
    voted, vote = found.summary.methods, words.trial(study.rules)
    joined: dict[str, int] = {}
    met: dict[tuple[str, ...], int] = {}
    for step in steps:
        event = step.event
        if event.kind == Event.Kind.METHOD and event.before is None:
            joined[event.after["name"]] = step.counted
        elif event.kind == Event.Kind.METHOD and event.after and event.before["name"] in joined:
            joined[event.after["name"]] = joined.pop(event.before["name"])  # It may have been renamed.
        elif event.kind == Event.Kind.COMPARISONS and "compare" in event.after:
            new = [tuple(group) for group in event.after["compare"] if group not in event.before["compare"]]
            met |= dict.fromkeys(new, step.counted)
    late = defaultdict(list)
    for name, before in joined.items():
        if before and name in voted:
            late[before].append(name)
    for group, before in met.items():
        if _has_votes(group, found) and before > max(joined.get(name, 0) for name in group):
            late[before].append(f"the comparison {' vs '.join(group)}")
    for before, names in sorted(late.items()):
        yield f"We added {each_of(names)} after {before:,} of the {votes:,} {vote}s."
    edits = [step.counted for step in steps if step.event.kind == Event.Kind.PROMPTS and 0 < step.counted < votes]
    if edits:
        yield f"The pool of prompts was edited during voting, first after {counted(edits[0], vote)}."


def _has_votes(group: Sequence[str], found: Results) -> bool:
    if len(group) == 1:
        return group[0] in found.summary.methods
    return any(each.votes and {each.a, each.b} <= set(group) for each in found.summary.comparisons)


def retirements(study: Study, steps: list[Step], found: Results) -> Iterator[str]:
    """Comparisons with votes that we stopped dealing, or dealt again."""
    for step in steps:
        event = step.event
        if event.kind != Event.Kind.COMPARISONS or "compare" not in event.after or not step.cast:
            continue
        before, after = event.before.get("retired", []), event.after.get("retired", [])
        stopped = [group for group in after if group not in before]
        resumed = [group for group in before if group not in after and group in event.after["compare"]]
        for verb, groups in (("stopped", stopped), ("went back to", resumed)):
            names = [" vs ".join(group) for group in groups if _has_votes(group, found)]
            if names:
                kept = "; the earlier ones still count" if groups is stopped else ""
                when = counted(step.counted, words.trial(study.rules))
                yield f"After {when}, we {verb} collecting votes on {listed(names)}{kept}."


def images(study: Study, found: Results) -> Iterator[str]:
    voted, rules = found.summary.methods, study.rules
    item, size = words.item(rules), rules.voting.methods_per_trial
    lacking = [f"{sum(why.values()):,} for {method}" for method, why in found.lacking.items() if method in voted]
    if lacking and item == "image":
        yield f"Some images were missing, and so not rated ({each_of(lacking)})."
    elif lacking:
        yield f"{item.capitalize()}s that lacked an image were left out (images missing: {each_of(lacking)})."
    yield found.withdrawals
    rated = {frozenset((each.a, each.b)) for each in found.summary.comparisons if each.overall_win_rate is not None}
    counts = [count for group, count in pairs_of(study).items.items() if frozenset(group[:2]) in rated]
    same, items = sum(identical for identical, _ in counts), sum(items for _, items in counts)
    if same:
        who = "both" if size == 2 else "all"
        yield (
            f"In {same:,} of the {items:,} {item}s {who} methods gave the same {words.picture(rules)}; these were not "
            "shown."
        )
