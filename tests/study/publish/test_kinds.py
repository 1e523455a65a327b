"""Every kind of study, from simulated raters on the site to results, the report and each export."""

import json
import shutil
from collections import Counter
from itertools import combinations
from statistics import mean

import polars as pl
import pytest

from study.actions import applying, methods, raters, reviews, states
from study.config import studyfile
from study.errors import UserError
from study.models import Output, Study
from study.publish.exports import export
from study.publish.protocol import protocol_of
from study.publish.report.page import write_report
from study.publish.report.records import gather
from study.queries.results import results
from study.queries.votes import votes_frame
from tests.support.exports import rounded
from tests.support.judges import KINDS, Judge, identify_grid, judged, preferences
from tests.support.reports import Commands
from tests.support.studies import identify, write_study

PROMPTS = 3
NUMBERS = ("votes", "raters", "prompts", "excluded_votes", "live", "planned_votes", "agreements", "excluded")
LISTS = ("comparisons", "means", "category_means", "differences", "mean_ranks", "picks")


@pytest.fixture
def run(make_study, visitor):
    def run(kind, raters=3, **keys):
        study = make_study(prompts=PROMPTS, **KINDS[kind] | keys)
        return study, judged(study, visitor, raters)

    return run


@pytest.fixture
def commands(tmp_path, monkeypatch):
    return Commands(tmp_path / "trial", monkeypatch)


def paragraph(study):
    study = Study.objects.get(pk=study.pk)
    return protocol_of(study, votes_frame(study)).paragraph().text


def pairs_in(folder):
    return pl.read_parquet(folder / "data/*.parquet")


def comparable(found):
    """A file's pairs come in another order, and it does not say how many items were identical."""
    text = json.dumps({key: found[key] for key in (*NUMBERS, *LISTS, "rankings")})
    found = rounded(text.replace('"identical_share": 0.0', '"identical_share": null'))
    return found | {key: sorted(found[key], key=str) for key in LISTS}


@pytest.mark.parametrize("kind", KINDS)
def test_results_count_what_raters_said_and_analyze_gives_them_from_an_export(run, commands, kind, tmp_path):
    study, said = run(kind)
    found = commands.results()
    assert found["votes"] == len(said) and found["prompts"] == PROMPTS
    for each in found["comparisons"]:
        wins = Counter(pair[1:] for pair in preferences(said, each["criterion"] or "preference"))
        assert (each["wins"], each["losses"]) == (wins[each["a"], each["b"]], wins[each["b"], each["a"]])
    for each in found["means"]:
        given = [
            int(answer) for name, _, shown, answer in said if (name, *shown) == (each["criterion"], each["method"])
        ]
        assert each["mean"] == pytest.approx(mean(given))
    assert len(found["means"]) == 6 if kind == "ratings" else found["comparisons"]

    raters.exclude(study.raters.first(), "A test")
    for format in ("csv", "jsonl"):
        commands.run("export", "trial", "--format", format, "--out", tmp_path / f"votes.{format}")
        again = json.loads(commands.run("analyze", tmp_path / f"votes.{format}", "--json"))
        assert comparable(again) == comparable(commands.results())


@pytest.mark.parametrize(
    ("kind", "criterion"), [("mixed", "edit"), ("mixed", "order"), ("ranking", None), ("best", None)]
)
def test_dpo_and_arena_hold_one_criterions_preferences_with_the_right_images(run, tmp_path, kind, criterion):
    study, said = run(kind, raters=2)
    expected = sorted(preferences(said, criterion or study.rules.asked[0].name))
    export(study, "dpo", tmp_path / "dpo", criterion=criterion)
    found = []
    for row in pairs_in(tmp_path / "dpo").to_dicts():
        winner, loser = (identify(row[f"jpg_{side}"]) for side in ((0, 1) if row["label_0"] else (1, 0)))
        assert identify(row["jpg_0"])[0] == row["model_0"] and row["caption"] == f"scene number {winner[1]}"
        if study.rules.shows_reference:
            assert identify(row["jpg_reference"]) == ("kappa", winner[1])
        found.append((f"p{winner[1]}", winner[0], loser[0]))
    assert sorted(found) == expected

    export(study, "arena", tmp_path / "arena.jsonl", criterion=criterion)
    battles = pl.read_ndjson(tmp_path / "arena.jsonl").to_dicts()
    other = {"model_a": "model_b", "model_b": "model_a"}
    won = [
        (row["question_id"], row[row["winner"]], row[other[row["winner"]]]) for row in battles if row["winner"] in other
    ]
    assert sorted(won) == expected
    ties = sum(each.ties for each in results(study).summary.comparisons if criterion in (None, each.criterion))
    assert len(battles) - len(won) == ties


def test_dpo_pairs_one_raters_unequal_ratings_of_a_prompt(run, tmp_path):
    study, said = run("ratings", raters=1)
    given = [(prompt, method, int(answer)) for name, prompt, (method,), answer in said if name == "fit"]
    ordered = sorted(given, key=lambda each: -each[2])
    expected = [(a[0], a[1], b[1]) for a, b in combinations(ordered, 2) if a[0] == b[0] and a[2] > b[2]]
    export(study, "dpo", tmp_path / "dpo", criterion="Fit")
    rows = pairs_in(tmp_path / "dpo").select("caption", "model_0", "model_1", "label_0").rows()
    assert sorted((f"p{text[-1]}", *((a, b) if won else (b, a))) for text, a, b, won in rows) == sorted(expected)


@pytest.mark.parametrize(
    ("kind", "format", "criterion", "message"),
    [
        ("mixed", "dpo", None, "criteria “quality”, “edit” and “order”. Say which"),
        ("mixed", "arena", "speed", "no criterion “speed”"),
        ("mixed", "csv", "edit", "Only arena and dpo take a criterion"),
        ("grid", "dpo", None, "judged whole grids"),
    ],
)
def test_an_export_that_would_mislead_is_refused(make_study, tmp_path, kind, format, criterion, message):
    study = make_study(prompts=1, opened=False, **KINDS[kind])
    with pytest.raises(UserError, match=message):
        export(study, format, tmp_path / "out", criterion=criterion)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", ["mixed", "ratings", "samples", "grid"])
def test_a_hub_dataset_has_every_image_that_its_tables_name(run, tmp_path, kind):
    study, _ = run(kind, raters=2)
    export(study, "hf", tmp_path / "hf")
    export(study, "csv", tmp_path / "votes.csv")
    tables = {name: pl.read_parquet(tmp_path / "hf" / name) for name in ("votes", "images", "prompts", "outputs")}
    votes, images = tables["votes"], dict(tables["images"].select("id", "image").iter_rows())
    assert votes.columns == pl.read_csv(tmp_path / "votes.csv").columns
    for row in votes.to_dicts():
        for method, column in (("left", "left_image"), ("right", "right_image"), ("method", "image")):
            if row.get(method):
                shown = (identify_grid if kind == "grid" else identify)(images[row[column]]["bytes"])
                assert shown == (row[method], int(row["prompt"][1:]))
        if kind == "mixed":
            assert identify(images[row["reference"]]["bytes"]) == ("kappa", int(row["prompt"][1:]))
    assert tables["outputs"].height == study.methods.count() * PROMPTS * study.rules.voting.samples
    described = json.loads((tmp_path / "hf/croissant.json").read_text())["recordSet"]
    assert {each["name"]: [field["name"] for field in each["field"]] for each in described} == {
        name: table.columns for name, table in tables.items()
    }
    card = (tmp_path / "hf/README.md").read_text()
    assert all(f"`{column}`" in card for column in votes.columns)
    assert all(each.question in card for each in study.rules.asked)


def test_exported_samples_and_references_make_the_same_study_again(make_study, tmp_path):
    keys = {"prompts": 2, "photos": "photos", "criteria": KINDS["mixed"]["criteria"], "voting": {"samples": 3}}
    study = make_study(**keys)
    export(study, "images", tmp_path / "out")
    file = write_study(tmp_path / "again", slug="again", **keys)
    for ours, theirs in (("alpha", "alpha"), ("beta", "beta"), ("references", "photos")):
        shutil.rmtree(file.parent / theirs)
        shutil.copytree(tmp_path / "out" / ours, file.parent / theirs)
    again = applying.apply(studyfile.read(file)).study
    fields = ("method__name", "prompt__key", "sample", "image", "prompt__reference")
    first, second = (sorted(Output.objects.filter(method__study=each).values_list(*fields)) for each in (study, again))
    assert first == second and len(first) == 12


def test_a_withdrawn_image_takes_its_grid_out_of_datasets_and_examples(run, tmp_path):
    study, _ = run("grid", raters=2)
    reviews.review(study, Output.objects.get(method__name="beta", prompt__key="p2", sample=1).image, withdrawn=True)
    export(study, "csv", tmp_path / "votes.csv")
    lacking = pl.read_csv(tmp_path / "votes.csv").filter(
        pl.any_horizontal(pl.col("left_image", "right_image").is_null())
    )
    assert lacking["prompt"].to_list() == ["p2", "p2"] and results(study).votes_on_withdrawn == 2
    assert sorted(example.prompt for example in gather(study).examples) == ["scene number 1", "scene number 3"]


def test_a_withdrawn_reference_leaves_datasets_and_results_say_so(run, tmp_path):
    study, _ = run("ranking", raters=1)
    reviews.review(study, study.pool.prompts.get(key="p2").reference, withdrawn=True)
    assert "reference photo: 1 prompt." in results(study).caveats[-1]
    for format in ("hf", "dpo", "images"):
        export(study, format, tmp_path / format)
    assert set(pairs_in(tmp_path / "dpo")["caption"]) == {"scene number 1", "scene number 3"}
    shared = {identify(image["bytes"]) for image in pl.read_parquet(tmp_path / "hf/images")["image"]}
    assert ("kappa", 1) in shared and ("kappa", 2) not in shared
    assert sorted(path.name for path in tmp_path.glob("images/references/*.png")) == ["p1.png", "p3.png"]


@pytest.mark.parametrize("kind", ["rank", "choice"])
def test_identical_images_are_even_once_and_train_nothing(db, visitor, tmp_path, kind):
    """Beta copies alpha on p1, and all three are the same on p2."""
    criteria = {"best": {"question": "Which?", "kind": kind}}
    file = write_study(tmp_path / "trial", prompts=3, methods=3, criteria=criteria, voting={"methods_per_trial": 3})
    for copy in ("beta/p1.png", "beta/p2.png", "gamma/p2.png"):
        shutil.copy(file.parent / "alpha" / copy.partition("/")[2], file.parent / copy)
    study = applying.apply(studyfile.read(file)).study
    states.open_study(study)

    def by_name(shown):
        places = [str(shown.index(each) + 1) for each in sorted(shown)]
        if kind == "rank":
            return ["".join(places)]
        return [places[0] if len(shown) > 2 else {"1": "left", "2": "right"}[places[0]]]

    visitor().join().work(by_name)
    rows = votes_frame(study).filter(prompt="p1").sort("method")
    assert rows["rank" if kind == "rank" else "picked"].to_list() == (
        [1, 1, 3] if kind == "rank" else [True, True, False]
    )
    twins = results(study).summary.comparisons[0]
    assert (twins.a, twins.b, twins.wins, twins.ties, twins.identical_share) == ("alpha", "beta", 1, 1, 1 / 3)
    assert twins.overall_win_rate == pytest.approx(2 / 3)
    export(study, "dpo", tmp_path / "dpo")
    assert pairs_in(tmp_path / "dpo").filter(caption="scene number 1").height == 1
    text = paragraph(study)
    assert (
        "In 1 of the 3 sets all methods gave the same image" in text and "In 1 set some methods gave the same" in text
    )


SAID = {
    "mixed": [
        "Every other method was compared with the baseline, alpha.",
        "answered three questions about them",
        "For quality, without the prompt, they answered “Which looks better?” by choosing the left image or the right",
        "For edit, with the prompt and the reference image, they answered",
        "18 trials (54 votes over all criteria) by 3 raters on 6 pairs, with 6 per rater and 3 per pair",
        "over 6 comparisons, those of all criteria,",
    ],
    "ranking": [
        "a prompt, a reference image and three unlabelled images",
        "met in 4 groups of three, so that every two shared equally many",
        "36 rankings by 3 raters on 12 sets",
        "The mean rank was",
    ],
    "best": [
        "choosing one image, “Equally good” or “All bad”",
        "9 votes by 3 raters on 3 sets",
        "share of the picks was",
    ],
    "ratings": ["one unlabelled image", "“No” (1) or “Yes” (2)", "on 9 images", "The mean rating on fit was"],
    "samples": [
        "on 3 prompts",
        "18 votes by 3 raters on 6 pairs",
        "Each pair was to be judged by 3 raters, and 6 of the 6 were.",
        "All samples of a prompt are one cluster.",
        "The win rate by majority was",
    ],
    "grid": ["two unlabelled grids", "A grid held 2 samples", "9 votes by 3 raters on 3 pairs"],
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_methods_paragraph_is_true_of_each_kind(run, kind):
    text = paragraph(run(kind)[0])
    assert [words for words in SAID[kind] if words not in text] == [], text
    assert ("in rate" in text) == (kind != "ratings") and "None" not in text


@pytest.mark.parametrize("kind", ["mixed", "ratings"])
def test_the_page_shows_every_exhibit_and_examples_have_their_own_images(run, tmp_path, kind):
    study, _ = run(kind)
    page = write_report(study, tmp_path / "report").read_text()
    written = [*(tmp_path / "report").glob("figures/*.svg"), *(tmp_path / "report").glob("tables/*.csv")]
    assert [path for path in written if f">{path.parent.name}/{path.stem}<" not in page] == []
    examples = gather(study).examples
    assert len(examples) == 2
    for example in examples:
        reds = [int(image[24, 24, 0]) for image in example.images]
        assert reds == [{"alpha": 40, "beta": 90, "gamma": 140}[method] for method in example.methods]
        assert len(reds) == (3 if kind == "ratings" else 2) and (example.reference is None) == (kind == "ratings")


def test_a_retired_comparison_keeps_its_results_and_the_paragraph_says_when(make_study, visitor):
    study = make_study(prompts=PROMPTS, methods=3, baseline="alpha")
    judged(study, visitor, 1)
    methods.set_retired(study, ("alpha", "gamma"), True)
    judged(study, visitor, 2)
    assert {each.a: each.votes for each in results(study).summary.comparisons} == {"beta": 9, "gamma": 3}
    assert "After 6 votes, we stopped collecting votes on gamma vs alpha" in paragraph(study)


@pytest.mark.parametrize("kind", ["mixed", "best", "ratings"])
def test_a_study_without_methods_or_votes_has_empty_results(make_study, kind):
    study = make_study(prompts=1, opened=False, **KINDS[kind])
    study.comparisons.all().delete()
    study.methods.all().delete()
    assert results(study).summary.votes == 0 and "There are no votes to count." in paragraph(study)


def test_a_preview_under_earlier_criteria_does_not_disturb_the_votes(make_study, visitor, commands):
    study = make_study(prompts=PROMPTS)
    visitor().join().work(Judge(study), most=1)
    study.raters.update(preview=True)
    commands.change(criteria={name: {"question": name} for name in ("one", "two")})
    judged(Study.objects.get(), visitor, 1)
    assert commands.results()["votes"] == 2 * PROMPTS


PLANS = {
    "look finish": (True, 9),
    "finish": (False, None),
    "look close": (True, 9),
    "look more=4 finish": (True, 9),
    "look grow finish": (True, 9),
}


@pytest.mark.parametrize("history", PLANS)
def test_votes_per_pair_is_a_planned_size_in_trials(make_study, visitor, commands, history):
    keys = {"criteria": {name: {"question": name, "kind": "rank"} for name in ("one", "two")}}
    keys["voting"] = {"votes_per_pair": 3}
    study = make_study(prompts=PROMPTS, **keys)
    judged(study, visitor, 1)
    for step in history.split():
        if step == "look":
            assert "ends at 9 votes, as planned" in commands.results()["look"]
        elif step == "more=4":
            commands.change("voting", votes_per_pair=4)
        elif step == "grow":
            commands.run("apply", write_study(commands.folder, prompts=PROMPTS, methods=3, **keys))
        elif step == "finish":
            while Study.objects.get().state == "open":
                judged(study, visitor, 1)
                states.close_if_due(study)
        else:
            commands.run(step, "trial")
    found = commands.results()
    assert (found["live"], found["planned_votes"]) == PLANS[history]
