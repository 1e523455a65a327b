"""Attaching candidates to methods, whether drawn by a worker or imported."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q

from study.actions import deck, freezing, images, jobs
from study.hashing import digest
from study.inputs.sources import Source
from study.models import Candidate, Draw, Method, Metric, Output, Prompt
from study.progress import Progress, chunks, in_pieces, silent


class Stored(NamedTuple):
    """What a draw or an output needs to know of a candidate."""

    candidate: int
    image: int


def find(keys: Sequence[str]) -> dict[str, Stored]:
    found = (Candidate.objects.filter(key__in=chunk).values_list("key", "id", "image") for chunk in chunks(keys))
    return {key: Stored(*stored) for rows in found for key, *stored in rows}


def register(new: Mapping[str, tuple[int, dict[str, Any]]]) -> dict[str, Stored]:
    """Save (image id, provenance) by key. If two workers made the same candidate, the first one's stands."""
    rows = [
        Candidate(key=key, image_id=image, provenance=provenance) for key, (image, provenance) in sorted(new.items())
    ]
    Candidate.objects.bulk_create(rows, ignore_conflicts=True, batch_size=1000)
    return find(list(new))


@transaction.atomic
def attach(draws: Mapping[tuple[int, int, int], Stored]) -> None:
    """Save draws by (method id, prompt id, index). A method's first draw for a prompt is its output."""
    for chunk in chunks(list(draws.items())):
        rows = [({"method_id": m, "prompt_id": p, "candidate_id": s.candidate}, i, s.image) for (m, p, i), s in chunk]
        Draw.objects.bulk_create([Draw(**row, index=index) for row, index, _ in rows], ignore_conflicts=True)
        firsts = [Output(**row, image_id=image) for row, index, image in rows if index == 0]
        Output.objects.bulk_create(firsts, ignore_conflicts=True)


def store_files(files: Mapping[str, Sequence[Source]], progress: Progress = silent) -> dict[str, list[Stored]]:
    """Store users' images by prompt id. This is the slow half of an import, and changes no study."""
    by_prompt = defaultdict(list)
    flat = [(prompt, file) for prompt, group in files.items() for file in group]
    for chunk, part in in_pieces("Storing images", flat, progress):
        added = [(digest("import", sha256), pk) for pk, sha256 in images.add_files((file for _, file in chunk), part)]
        stored = find([key for key, _ in added])
        stored |= register({key: (pk, {"kind": "import"}) for key, pk in added if key not in stored})
        for (prompt, _), (key, _) in zip(chunk, added, strict=True):
            by_prompt[prompt].append(stored[key])
    return by_prompt


@transaction.atomic
def import_images(method: Method, files: Mapping[str, list[Stored]], *, replace: bool = False) -> None:
    """Make stored files a method's candidates. With `replace`, prompts without files lose theirs until votes exist."""
    study = method.study
    freezing.lock(study)
    voted = method.name in freezing.voted_methods(study)
    prompts = dict(study.pool.prompts.values_list("key", "id"))
    had = defaultdict(list)
    for key, candidate in method.draws.order_by("index").values_list("prompt__key", "candidate"):
        had[key].append(candidate)
    wanted = {key: group for key, group in files.items() if [s.candidate for s in group] != had.get(key)}
    stale = [key for key in had if key in wanted or (replace and not voted and key not in files)]
    if stale and voted:
        raise freezing.refusal(
            study, f"the images of “{method}” for prompt {stale[0]} cannot change", "Import them as a new method"
        )
    dependants = [method, *(other for other in study.methods.all() if method.name in other.sources)]
    for chunk in chunks([prompts[key] for key in stale]):
        shown = Q(comparison__a__in=dependants) | Q(comparison__b__in=dependants)
        deck.discard(study, study.pairs.filter(shown, prompt__in=chunk))
        Output.objects.filter(method__in=dependants, prompt__in=chunk).delete()
        method.draws.filter(prompt__in=chunk).delete()
    if wanted or stale:
        Metric.objects.filter(method__in=dependants).delete()
        jobs.restart(study.jobs.filter(method__in=dependants[1:]))
    attach({(method.pk, prompts[key], index): s for key, group in wanted.items() for index, s in enumerate(group)})


def store_selection(method: Method, prompt: Prompt, chosen: Draw, selection: dict[str, Any]) -> None:
    defaults = {"candidate_id": chosen.candidate_id, "image_id": chosen.candidate.image_id, "selection": selection}
    Output.objects.get_or_create(method=method, prompt=prompt, defaults=defaults)
