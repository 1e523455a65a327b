"""Attaching candidates to methods, whether drawn by a worker or imported."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db import transaction
from django.db.models import Q

from analysis.wording import tally
from study.actions import cleanup, deck, freezing, history, images, jobs
from study.common import bulk
from study.common.hashing import digest
from study.common.progress import Progress, chunks
from study.config.rules import Rules
from study.models import Candidate, Counting, Draw, Event, Method, Metric, Output, Prompt, Study
from study.models.images import IMPORTED

if TYPE_CHECKING:
    from study.inputs.images import Matching


class Stored(NamedTuple):
    """What a draw or an output needs to know of a candidate."""

    candidate: int
    image: int


def find(keys: Iterable[str]) -> dict[str, Stored]:
    found = (Candidate.objects.filter(key__in=chunk).values_list("key", "id", "image") for chunk in chunks(keys))
    return {key: Stored(*stored) for rows in found for key, *stored in rows}


def register(new: Mapping[str, tuple[int, dict[str, Any]]]) -> dict[str, Stored]:
    """Save (image id, provenance) by key. If two workers made the same candidate, the first one's stands."""
    rows = ((key, *new[key]) for key in sorted(new))
    bulk.insert(Candidate(), ["key", "image_id", "provenance"], rows, unless_there=True)
    return find(new)


@transaction.atomic
def attach(draws: Iterable[tuple[int, int, int, Stored]]) -> None:
    """Save draws, each with its method id, prompt id and index. A method's first draws for a prompt are its samples."""
    for chunk in chunks(draws):
        rows = [(method, prompt, index, stored.candidate) for method, prompt, index, stored in chunk]
        bulk.insert(Draw(), ["method_id", "prompt_id", "index", "candidate_id"], rows, unless_there=True)
        methods = Method.objects.filter(id__in={method for method, *_ in chunk}).select_related("study")
        samples = {method.pk: method.study.rules.voting.samples for method in methods}
        _add_outputs((method, prompt, at, *stored) for method, prompt, at, stored in chunk if at < samples[method])
        images.arrived(stored.image for *_, stored in chunk)


def resample(study: Study) -> None:
    """Give methods the outputs that a new number of samples calls for. The caller holds the study's lock."""
    samples = study.rules.voting.samples
    # That number also decides which candidates compete for each sample.
    Output.objects.filter(Q(sample__gte=samples) | Q(method__kind=Method.SELECT), method__study=study).delete()
    draws = Draw.objects.filter(method__study=study, index__lt=samples)
    _add_outputs(list(draws.values_list("method", "prompt", "index", "candidate", "candidate__image")))
    Metric.objects.filter(method__study=study).delete()
    jobs.restart(study.jobs.filter(method__isnull=False))


def _add_outputs(rows: Iterable[tuple[int, ...]]) -> None:
    bulk.insert(Output(), ["method_id", "prompt_id", "sample", "candidate_id", "image_id"], rows, unless_there=True)


def store_files(matching: "Matching", name: str, rules: Rules, progress: Progress) -> dict[str, list[Stored]]:
    """Store users' images by prompt id, for the method `name`. This is the slow half of an import; no study changes."""
    shown = 0 if rules.voting.grid else rules.voting.samples
    files = matching.matched
    added = images.add_files(
        [file for group in files.values() for file in group],
        progress,
        f"images for {name}",
        known=matching.hashes,
        for_raters={file.name for group in files.values() for file in group[:shown]},
        side=rules.image_size,
    )
    in_order = chain.from_iterable(map(imported, chunks(added)))
    return {prompt: list(islice(in_order, len(group))) for prompt, group in files.items()}


def imported(added: list[tuple[int, str]]) -> list[Stored]:
    """The candidates of stored files, given the id and hash of each."""
    keyed = [(digest("import", sha256), image) for image, sha256 in added]
    stored = find(key for key, _ in keyed)
    stored |= register({key: (image, IMPORTED) for key, image in keyed if key not in stored})
    return [stored[key] for key, _ in keyed]


@transaction.atomic
def import_images(method: Method, files: Mapping[str, list[Stored]], *, replace: bool = False) -> None:
    """Make stored files a method's candidates. With `replace`, prompts without files lose theirs until votes exist."""
    study = method.study
    freezing.lock(study)
    voted = method.name in freezing.voted_methods(study)
    prompts = dict(study.pool.prompts.values_list("key", "id"))
    had = defaultdict(list)
    for key, candidate in method.draws.order_by("index").values_list("prompt__key", "candidate").iterator():
        had[key].append(candidate)
    wanted = {key: group for key, group in files.items() if [s.candidate for s in group] != had.get(key)}
    # Samples that a prompt lacked may follow those that it has, which changes nothing that raters have seen.
    short = {key for key, group in had.items() if len(group) < study.rules.voting.samples}
    filled = {key for key in short & wanted.keys() if [s.candidate for s in wanted[key][: len(had[key])]] == had[key]}
    stale = [
        key for key in had if key not in filled and (key in wanted or (replace and not voted and key not in files))
    ]
    if stale and voted:
        raise freezing.refusal(
            study, f"the images of “{method}” for prompt {stale[0]} cannot change", "Import them as a new method"
        )
    dependants = [method, *(other for other in study.methods.all() if method.name in other.sources)]
    for chunk in chunks([prompts[key] for key in stale]):
        deck.discard(study, study.items.of_methods(dependants).filter(prompt__in=chunk))
        drop_draws(method, chunk)
        Output.objects.filter(method__in=dependants, prompt__in=chunk).delete()
    if stale:
        cleanup.drop_images_after_commit()
    if wanted or stale:
        Metric.objects.filter(method__in=dependants).delete()
        jobs.restart(study.jobs.filter(method__in=dependants[1:]))
        replaced = len(wanted.keys() & had.keys() - filled)
        effect = {"added": len(wanted) - replaced, "replaced": replaced, "removed": len(stale) - replaced}
        text = f"Imported images for “{method}” (prompts: {tally(effect)})"
        history.record(study, Event.Kind.IMAGES, text, after={"method": method.name} | effect)
        deck.refresh_after_commit(study)
    attach((method.pk, prompts[key], index, s) for key, group in wanted.items() for index, s in enumerate(group))


def drop_draws(method: Method, prompts: Collection[int]) -> None:
    """Take a method's candidates for the prompts away, with the attention checks that were made of them."""
    draws = method.draws.filter(prompt__in=prompts)
    deck.discard_checks(method.study, draws.values("candidate__image"))
    draws.delete()


def remember_counting(method: Method, keys: dict[str, Any]) -> None:
    Counting.objects.update_or_create(method=method, defaults={"keys": keys})


def store_selection(method: Method, prompt: Prompt, chosen: Draw, selection: dict[str, Any], sample: int = 0) -> None:
    defaults = {"candidate_id": chosen.candidate_id, "image_id": chosen.candidate.image_id, "selection": selection}
    Output.objects.get_or_create(method=method, prompt=prompt, sample=sample, defaults=defaults)
