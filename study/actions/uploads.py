"""Images that programs send. They are stored first, and then given to a method by their hashes, all at once."""

from collections.abc import Mapping, Sequence

from django.contrib.auth.models import User
from django.db import transaction

from analysis.errors import InputError
from study.actions import candidates, freezing, images, methods
from study.common import bulk
from study.common.parallel import in_threads
from study.common.progress import chunks
from study.common.validation import suggestion
from study.errors import UserError
from study.inputs import embedded
from study.inputs.embedded import Recorded
from study.inputs.images import check_listed
from study.inputs.names import Names
from study.inputs.naming import Unclear
from study.inputs.sources import Source
from study.media import originals, storage
from study.models import Image, Method, Study, Upload
from study.queries import imports


def store(user: User | None, files: Sequence[Source], shown_in: Study | None) -> list[str]:
    """Returns their hashes. Files that raters of the study `shown_in` are to see have their copies prepared."""
    for_raters = {file.name for file in files} if shown_in else set()
    added = images.add_files(files, for_raters=for_raters, side=shown_in.rules.image_size if shown_in else None)
    recorded = {pk: embedded.in_image(file.read()) for file, (pk, _) in zip(files, added, strict=True)}
    rows = [(pk, [[text.replace("\0", "") for text in texts] for texts in recorded[pk]]) for pk in sorted(recorded)]
    bulk.insert(Upload(user=user), ["image_id", "recorded"], rows, unless_there=True)
    return [sha256 for _, sha256 in added]


def give(
    study: Study, name: str, hashes: Mapping[str, Sequence[str]], ids: Mapping[str, int], *, trust_ids: bool = False
) -> None:
    """Make images, listed by prompt id, the candidates of an import method. `ids` has each one's row id by its hash."""
    names = imports.names_of(study.pool)
    require_prompts(names.prompts, list(hashes))
    if not trust_ids:
        _check_evidence(study, names, hashes, ids)
    with transaction.atomic():
        freezing.lock_and_reread(study)
        if names.prompts != dict(study.pool.prompts.values_list("key", "text")):
            raise UserError("The prompts were edited during the import, so nothing was imported. Try again.")
        method = study.methods.filter(name=name).first()
        if method and method.kind != Method.IMPORT:
            raise UserError(f"“{name}” makes its own images. Send these under another name.")
        if method is None:
            with methods.comparing_all(study):
                method = methods.save_method(study, name, Method.IMPORT, {})
        stored: dict[str, candidates.Stored] = {}
        for some in chunks({sha256 for group in hashes.values() for sha256 in group}):
            stored |= dict(zip(some, candidates.imported([(ids[sha256], sha256) for sha256 in some]), strict=True))
        candidates.import_images(method, {key: [stored[each] for each in group] for key, group in hashes.items()})


def require_prompts(prompts: Mapping[str, str], keys: Sequence[str]) -> None:
    for key in keys:
        if key not in prompts:
            raise UserError(f"No prompt has the id “{key}”. {suggestion(key, prompts)}")


def _check_evidence(study: Study, names: Names, hashes: Mapping[str, Sequence[str]], ids: Mapping[str, int]) -> None:
    listed, files = {}, {}
    for key, group in hashes.items():
        for number, sha256 in enumerate(group, 1):
            name = f"Image {number} of prompt “{key}”"
            listed[name], files[name] = key, sha256
    found = _recorded([ids[sha256] for sha256 in set(files.values())])
    records = {name: found[ids[sha256]] for name, sha256 in files.items() if any(found[ids[sha256]])}
    try:
        check_listed(listed, files, records, names, imports.earlier_texts(study.pool, study.slug))
    except Unclear as unclear:
        raise InputError(
            f"{unclear.problem} Nothing was imported. If the ids are right all the same, send them with trust_ids."
        ) from None


def _recorded(image_ids: list[int]) -> dict[int, Recorded]:
    """The texts in the files. Those that came another way than through the API are read from the storage."""
    found: dict[int, Recorded] = {}
    for some in chunks(image_ids):
        for pk, texts in Upload.objects.filter(image__in=some).values_list("image", "recorded"):
            found[pk] = Recorded(*map(tuple, texts))
        rest = Image.objects.filter(id__in=[pk for pk in some if pk not in found])
        paths = {pk: originals.path(*file) for pk, *file in rest.values_list("id", "sha256", "extension")}
        read = in_threads(lambda path: embedded.in_image(storage.read(path)), list(paths.values()))
        found.update(zip(paths, read, strict=True))
    return found
