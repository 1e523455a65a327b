"""The folders that real tools write, and the refusals, each of which is followed to see that its advice works."""

import hashlib
import itertools
import json
import random
import zipfile

import pytest

from analysis.errors import InputError
from study.inputs.images import match_images
from study.inputs.names import Names
from study.inputs.naming import Gaps, Moved, Naming, Unclear
from tests.support.folders import graph, parameters, picture

TEXTS = ["a teal kettle", "two paper boats", "a fox under a lamp", "a glass ladder", "room 101", "a power grid"]
NOUNS = ["owl", "elk", "ant", "yak", "eel", "emu", "cod", "ram", "fox"]
STYLES = ["anime"] * 3 + ["concept-art"] * 3


def pool(texts=TEXTS, ids=None, categories=None):
    keys = [str(key) for key in ids or range(1, len(texts) + 1)]
    return Names(dict(zip(keys, texts, strict=True)), dict(zip(keys, categories or (), strict=False)), by_row=not ids)


class Run:
    """Files, with the text that each image was really drawn from."""

    def __init__(self):
        self.files, self.truth = {}, {}

    def add(self, name, text, **chunks):
        self.files[name], self.truth[name] = picture(name, **chunks), text
        return self

    def drop(self, name):
        del self.files[name], self.truth[name]
        return self

    def match(self, folder, names, naming=None, **options):
        with zipfile.ZipFile(folder / "run.zip", "w") as archive:
            for name, content in self.files.items():
                archive.writestr(name, content)
        return match_images(folder / "run.zip", names, Naming(**naming or {}), **options)

    def pairing(self, folder, names, naming=None, **options):
        matched = self.match(folder, names, naming, **options).matched
        return {image.name: names.prompts[key] for key, images in matched.items() for image in images}

    def right(self, names):
        return {name: text for name, text in self.truth.items() if text in names.prompts.values()}

    def outcomes(self, folder, names, naming=None, steps=3, **options):
        """Every pairing that a user can reach by following the refusals."""
        try:
            return [self.pairing(folder, names, naming, **options)]
        except Unclear as unclear:
            ways = [(naming or {}) | reading.keys for reading in unclear.readings] if steps else []
            return [found for way in ways for found in self.outcomes(folder, names, way, steps - 1, **options)]
        except InputError:
            return []

    def memory(self):
        return {hashlib.sha256(self.files[name]).hexdigest(): [text] for name, text in self.truth.items()}


def written(layout, each=1, texts=TEXTS, beside=None, embed=None):
    """`layout` may use the fields below: `n` and `id` are the row from 0 and from 1, and `k` the row in its style."""
    run = Run()
    for count, ((n, text), sample) in enumerate(itertools.product(enumerate(texts), range(each))):
        fields = {"text": text, "n": n, "id": n + 1, "style": STYLES[n % 6], "k": n % 3, "sample": sample}
        fields |= {"seed": 42 + sample, "count": count, "slug": text.replace(" ", "_"), "back": len(texts) - n}
        name = layout.format(**fields)
        run.add(name, text, **(embed(text) if embed else {}))
        for extra, content in (beside or {}).items():
            run.files[extra.format(**fields)] = content(text) if content else picture(extra + text)
    return run


def a1111(text):
    return {"parameters": parameters(text)}


GENEVAL = {"{n:05}/grid.png": None, "{n:05}/metadata.jsonl": lambda text: json.dumps({"tag": "x", "prompt": text})}
LAYOUTS = {
    "GenEval": written("{n:05}/samples/{sample:05}.png", 4, beside=GENEVAL),
    "GenEval without its records": written("{n:05}/samples/{sample:05}.png", 4, beside={"{n:05}/grid.png": None}),
    "T2I-CompBench": written("samples/{text}_{count:06}.png", 2, beside={"{text}-grid-{n:05}.png": None}),
    "HPSv2": written("{style}/{k:05}.jpg"),
    "categories that count on": written("{style}/{id}.png"),
    "categories that count on from 0": written("{style}/{n}.png"),
    "ID_SEED": written("{id}_{seed}.png", 2),
    "ID_SAMPLE from 0": written("{n:04}-{sample}.png", 3),
    "SEED_ID": written("seed{seed}_{id}.png", 2),
    "Category/PROMPT_seed42": written("{style}/{text}_seed{seed}.png", 2),
    "Attend-and-Excite": written("{text}/{seed}.png", 2, beside={"{text}.png": None}),
    "Attend-and-Excite with small seeds": written("{text}/{sample}.png", 6, beside={"{text}.png": None}),
    "seed folders": written("{seed}/{text}.png", 2),
    "seed folders that are ids too": written("{sample}/{slug}.png", 6),
    "seed folders of ids": written("seed_{seed}/{id}.png", 2),
    "numbered seed folders of ids": written("{seed}/{id}.png", 2),
    "ID_PROMPT": written("{n:03}_{slug}.png"),
    "ComfyUI": written("ComfyUI_{back:05}_.png", embed=lambda text: {"prompt": graph(text, TEXTS[0], TEXTS[1])}),
    "AUTOMATIC1111": written("2030-01-0{k}/{count:05}-{seed}.png", 2, embed=a1111),
    "AUTOMATIC1111 with a style": written("{back:05}-9.png", embed=lambda text: a1111(f"photo, {text}, 4k")),
    "AUTOMATIC1111's old names": written("{count:05}-{seed}-{text}.png", 2),
    "a counter with sidecars": written("{count:04}.png", 3, beside={"{count:04}.txt": parameters}),
    "JSON sidecars": written("x{back}.png", beside={"x{back}.json": lambda text: json.dumps({"prompt": text})}),
    "a whole run from 0": written("out/{n}.png", beside={"preview.png": None, "1.png": None}),
    "an id beside its folder": written("{id}/{seed}.png", 2, beside={"{id}.png": None}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_real_layouts_import_as_they_are(tmp_path, layout):
    run = LAYOUTS[layout]
    assert run.pairing(tmp_path, pool(categories=STYLES)) == run.truth


def test_what_was_used_and_what_was_left_over(tmp_path):
    matching = LAYOUTS["GenEval"].match(tmp_path, pool(TEXTS[:0:-1]))
    assert (matching.matched_by, matching.missing) == (["sidecars"], [])
    assert [name for name in matching.left_over if not name.startswith("00000/")] == [
        f"{n:05}/grid.png" for n in range(1, 6)
    ]


def test_ids_that_start_again_in_each_category(tmp_path):
    names = pool(
        ids=[f"{style}/{n % 3}" for n, style in enumerate(STYLES)][::-1], texts=TEXTS[::-1], categories=STYLES[::-1]
    )
    assert LAYOUTS["HPSv2"].pairing(tmp_path, names) == LAYOUTS["HPSv2"].truth


def test_names_that_a_script_cut_short(tmp_path):
    texts = [f"{text} on a long wooden table in the evening sun" for text in TEXTS]
    run = written("{text:.40}.png", texts=texts)
    assert run.pairing(tmp_path, pool(texts)) == run.truth


def test_prompts_with_one_text_share_its_images(tmp_path):
    texts = [*TEXTS, TEXTS[0]]
    matching = written("{text}_{count:06}.png", 2, texts).match(tmp_path, pool(texts))
    assert [image.name[-6:-4] for key in ("1", "7") for image in matching.matched[key]] == ["00", "01", "12", "13"]


UNCLEAR = {
    "a running counter": (written("{count:05}.png", 4), pool()),
    "a running counter and ids from 0": (written("{count:05}.png", 3), pool(ids=range(6))),
    "a running counter that was cut short": (written("{count:05}.png", 3).drop("00017.png"), pool()),
    "a running counter without its first": (written("{count:05}.png", 3).drop("00000.png"), pool()),
    "a running counter in each category": (written("{style}/{k}{sample}.png", 10), pool(categories=STYLES)),
    "from 0, and the first failed": (written("{n:05}.jpg").drop("00000.jpg"), pool()),
    "from 1, and the last failed": (written("{id}.jpg").drop("6.jpg"), pool()),
    "from 0, and one in the middle failed": (written("{n}.jpg").drop("3.jpg"), pool()),
    "from 0 for ids from 1": (written("{n}.jpg"), pool(ids=range(1, 7))),
    "from 0 for ids that are words": (written("{n}.jpg"), pool(ids="abcdef")),
    "rows for ids with gaps": (written("{id}.jpg"), pool(ids=[2, 3, 5, 40, 41, 90])),
    "from 0 for a sample": (written("{n}.jpg"), pool(TEXTS[2::3], ids=[3, 6])),
    "more images than rows": (written("{id}.jpg"), pool(TEXTS[:5])),
    "a category's first two failed": (written("{style}/{k}.jpg").drop("anime/0.jpg"), pool(categories=STYLES)),
    "seed folders that are ids": (written("{sample}/{id}.png", 3), pool(ids=range(6), texts=["other", *TEXTS[:5]])),
    "a word before the number": (written("img_{n:04}.png"), pool()),
    "sidecars against numbers": (written("{back:04}.png", beside={"{back:04}.txt": str}), pool()),
    "embedded prompts against numbers": (written("{back:04}.png", embed=a1111), pool()),
    "one embedded prompt against its number": (written("{id}.png").add("1.png", TEXTS[0], **a1111(TEXTS[3])), pool()),
    "rewritten prompts": (written("{id}.png", embed=lambda text: a1111(text[::-1])), pool()),
    "names against embedded prompts": (written("{text}.png", embed=lambda text: a1111(TEXTS[0])), pool()),
    "two runs": (written("run-{sample}x/{id}.png", 2), pool()),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_two_readings_are_refused_and_the_advice_settles_it(tmp_path, case):
    run, names = UNCLEAR[case]
    with pytest.raises(Unclear, match=r"\n- If .*, set `"):
        run.match(tmp_path, names)
    assert run.right(names) in run.outcomes(tmp_path, names)


def test_a_refusal_shows_both_readings(tmp_path):
    with pytest.raises(Unclear) as refusal:
        written("{n}.jpg").drop("0.jpg").match(tmp_path, pool())
    assert str(refusal.value).splitlines()[1:] == [
        "- If 1.jpg shows “two paper boats”, set `first_number = 0`.",
        "- If 1.jpg shows “a teal kettle”, set `first_number = 1`.",
    ]


def test_a_first_number_alone_does_not_hide_a_running_counter(tmp_path):
    with pytest.raises(Unclear, match="images_per_prompt = 4"):
        written("{count}.png", 4).match(tmp_path, pool(), {"first_number": 0})


def test_a_manifest_is_checked_against_the_files(tmp_path):
    run = written("{id}.png", embed=a1111)
    run.files["metadata.csv"] = "file_name,id\n1.png,2\n2.png,1\n"
    with pytest.raises(Unclear, match=r"disagrees about the prompt of 1\.png"):
        run.match(tmp_path, pool())
    assert run.pairing(tmp_path, pool(), {"match_by": "embedded"}) == run.truth
    assert run.pairing(tmp_path, pool(), {"match_by": "manifest"}) == {"1.png": TEXTS[1], "2.png": TEXTS[0]}


def test_seed_folders_of_another_pool_are_not_taken_for_ids(tmp_path):
    with pytest.raises(Unclear, match="folders may be seeds"):
        written("{sample}/{text}.png", 3).match(tmp_path, pool(["x", "y", "z"]))


def test_a_pool_that_repeats_each_line_does_not_take_images_numbered_by_prompt(tmp_path):
    with pytest.raises(Unclear, match="Remove the repeats"):
        written("{id}.png").match(tmp_path, pool([text for text in TEXTS for _ in range(2)]))


def test_images_that_fill_the_gaps_need_no_first_number(tmp_path):
    names, run = pool(ids=range(6)), Run().add("2.png", TEXTS[2]).add("4.png", TEXTS[4])
    with pytest.raises(Unclear):
        run.match(tmp_path, names)
    assert run.pairing(tmp_path, names, gaps=Gaps({"2", "4"}, Naming())) == run.truth


def test_later_images_are_counted_as_the_first_ones_were(tmp_path):
    run, from_zero = Run().add("2.png", TEXTS[2]), Naming(first_number=0)
    assert run.pairing(tmp_path, pool(), gaps=Gaps({"2", "3"}, from_zero)) == run.truth
    with pytest.raises(Unclear, match="numbered in another way"):
        run.match(tmp_path, pool(), gaps=Gaps((), from_zero))
    whole = written("{id}.png")
    assert whole.pairing(tmp_path, pool(), gaps=Gaps((), from_zero)) == whole.truth


@pytest.mark.parametrize("texts", [sorted(TEXTS), TEXTS[:2] + TEXTS[3:], [*TEXTS[:5], "another"]])
def test_an_image_does_not_follow_its_number_to_another_text(tmp_path, texts):
    run, names = written("{id}.png"), pool(texts)
    with pytest.raises(Moved, match="was imported for"):
        run.match(tmp_path, names, earlier=run.memory())
    assert run.outcomes(tmp_path, names, earlier=run.memory()) == [run.right(names)]


@pytest.mark.parametrize("pattern", ["{seed}", "{id}/{id}", "{id}_{x}", "nothing/{id}", "*a" * 40 + "{id}(["])
def test_a_pattern_that_cannot_work_is_refused(tmp_path, pattern):
    with pytest.raises(InputError, match="name pattern"):
        Run().add("a" * 200 + ".png", "").match(tmp_path, pool(), {"name_pattern": pattern})


def shaken(rng):
    """A random layout whose files hold evidence, and a pool that was edited since."""
    texts = [f"{rng.choice(['a', 'the'])} {noun} by the sea" for noun in NOUNS]
    texts = rng.sample(texts, rng.randint(3, 9))
    stem = rng.choice(
        ["{count:04}", "{n}_{seed}", "{id}/{sample}", "{seed}/{id}", "{n:05}/samples/{sample}", "a{count}"]
    )
    evidence = rng.choice(["name", "embedded", "sidecar", "manifest", "earlier"])
    if evidence == "name":
        stem = rng.choice(
            ["{text}_{count:06}", "{sample}/{slug}", "{text}/{sample}", "{id}/{text}-{seed}", "{count}_{slug}"]
        )
    stem = rng.choice(["", "out/", "3/"]) + stem
    beside = {f"{stem}.txt": str} if evidence == "sidecar" else None
    run = written(f"{stem}.png", rng.randint(1, 3), texts, beside, a1111 if evidence == "embedded" else None)
    for name in rng.sample(list(run.truth), rng.randint(0, 2)):
        run.drop(name)
    if evidence == "manifest":
        run.files["metadata.csv"] = "file_name,prompt\n" + "".join(f"{n},{t}\n" for n, t in run.truth.items())
    for stray in rng.sample(["logo.png", "grid.png", "notes.txt"], rng.randint(0, 2)):
        run.files[stray] = picture(stray) if stray.endswith("png") else "notes"
    if rng.random() < 0.4:
        texts.pop(rng.randrange(len(texts)))
    if rng.random() < 0.4:
        texts.insert(rng.randrange(len(texts) + 1), "a late addition")
    if rng.random() < 0.4:
        texts.sort()
    size = len(texts)
    ids = rng.choice([None, None, range(size), range(1, size + 1), rng.sample(range(1, 2 * size), size)])
    return run, pool(texts, ids), {"earlier": run.memory()} if evidence == "earlier" else {}


def test_no_image_goes_to_another_prompt_against_the_evidence(tmp_path):
    accepted = 0
    for seed in range(400):
        run, names, options = shaken(random.Random(seed))
        right = run.right(names)
        try:
            assert run.pairing(tmp_path, names, **options).items() <= right.items(), seed
            accepted += 1
        except InputError:
            assert not right or right in run.outcomes(tmp_path, names, **options), seed
    assert accepted > 280
