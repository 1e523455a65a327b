"""Earlier votes: a file added to a study, reported apart and together, and taken out again."""

import json

import polars as pl
import pytest
from django.apps import apps

from study.actions import copies, methods, pools, states
from study.actions.imported_votes import import_votes, remove_import
from study.errors import UserError
from study.models import Event, ImportedVote, Item, Study
from study.publish.backup import restoring, saving
from study.publish.exports import export
from study.publish.report.page import write_report
from study.queries import freshness
from study.queries.results import results, summary
from tests.support.exports import everything, rounded
from tests.support.judges import KINDS, judged
from tests.support.reports import Commands

HEADER = "rater,prompt,left,right,choice"
# Beta wins 4, alpha 1, and one is a tie.
EARLIER = [
    *("WORKER7,p1,alpha,beta,right", "WORKER7,p2,beta,alpha,left", "WORKER7,p3,alpha,beta,tie"),
    *("ann,p1,beta,alpha,left", "ann,p2,alpha,beta,left", "ann,p3,alpha,beta,right"),
]


@pytest.fixture
def file(tmp_path):
    def write(rows=EARLIER, header=HEADER, name="pilot.csv"):
        (tmp_path / name).write_text("\n".join([header, *rows]))
        return tmp_path / name

    return write


@pytest.fixture
def commands(tmp_path, monkeypatch):
    return Commands(tmp_path / "trial", monkeypatch)


@pytest.fixture
def study(make_study, visitor):
    """Alpha has won all six of its votes."""
    study = make_study(prompts=3)
    for _ in range(2):
        visitor().join().finish("alpha")
    return study


def tally(found):
    (each,) = found["comparisons"]
    return each["wins"], each["losses"], each["ties"], found["raters"]


def test_votes_are_reported_apart_and_together_and_removing_them_restores_the_results(study, commands, file, tmp_path):
    states.close_study(study)
    before, terms = commands.results(), freshness.terms_hash(study)
    assert "Imported 6 votes by 2 raters as “pilot.csv”" in commands.run("votes", "import", "trial", file())
    found = commands.results()
    assert tally(found) == (7, 4, 1, 4) and "6 votes imported from “pilot.csv”" in found["caveats"][-1]
    own, pilot = found["sources"]
    assert (own["source"], own["comparisons"]) == ("this site", before["comparisons"])
    assert (pilot["source"], tally(pilot)) == ("pilot.csv", (1, 4, 1, 2))
    assert "pilot.csv" in commands.run("results", "trial") and "pilot.csv: 6 votes" in commands.run(
        "votes", "list", "trial"
    )
    assert freshness.terms_hash(study) != terms

    export(study, "csv", tmp_path / "all.csv")
    assert pl.read_csv(tmp_path / "all.csv")["source"].to_list() == ["this site"] * 6 + ["pilot.csv"] * 6
    again = rounded(commands.run("analyze", tmp_path / "all.csv", "--json"))
    assert again["comparisons"][0]["ci"] == pytest.approx(found["comparisons"][0]["ci"]) and tally(again) == tally(
        found
    )

    commands.run("votes", "remove", "trial", "pilot.csv")
    assert commands.results() == before and not ImportedVote.objects.exists()
    assert [event.text for event in Event.objects.filter(kind="import")] == [
        "Imported 6 votes from “pilot.csv”",
        "Removed the 6 votes imported from “pilot.csv”",
    ]


def test_the_report_and_datasets_mark_the_source_and_never_have_the_files_raters(study, file, tmp_path):
    import_votes(study, file(), "=pilot <b>")
    page = write_report(study, tmp_path / "report").read_text()
    assert "Only the 6 votes imported from “=pilot &lt;b&gt;”" in page and "Only the 6 votes cast on this site" in page
    assert "includes imported votes" in (tmp_path / "report/tables/comparisons.tex").read_text()
    paragraph = (tmp_path / "report/methods.txt").read_text()
    assert "rest on 6 votes by 2 raters" in paragraph and "We also imported 6 votes by 2 raters from" in paragraph
    done = {format: export(study, format, tmp_path / format) for format in ("csv", "jsonl", "arena", "dpo", "hf")}
    assert {format: each.count for format, each in done.items()} == dict.fromkeys(done, 12) | {"dpo": 6}
    assert "6 votes from imported files" in done["dpo"].notes[0]
    assert all(b"WORKER7" not in everything(tmp_path / name) for name in (*done, "report"))
    assert ",'=pilot <b>" in (tmp_path / "csv").read_text()


def test_a_draft_with_only_imported_votes_has_results_a_dataset_and_a_report(make_study, file, tmp_path):
    study = make_study(prompts=3, opened=False)
    import_votes(study, file())
    assert tally(results(study).to_dict()) == (1, 4, 1, 2)
    export(study, "hf", tmp_path / "hf")
    card = (tmp_path / "hf/README.md").read_text()
    assert "6 side-by-side votes by 2 simulated raters" in card and "Collected with Diptych" not in card
    assert "no votes from our own raters" in write_report(study, tmp_path / "report").read_text()


def test_the_same_votes_are_imported_once_whatever_their_name_order_or_format(study, file, tmp_path):
    import_votes(study, file())
    pl.read_csv(file(EARLIER[::-1])).write_parquet(tmp_path / "again.parquet")
    for path in (file(), tmp_path / "again.parquet", file(EARLIER[:4], name="part.csv")):
        assert not import_votes(study, path).added
    with pytest.raises(UserError, match="also has every vote from “pilot"):
        import_votes(study, file([*EARLIER, "bo,p1,alpha,beta,left"], name="later.csv"))
    with pytest.raises(UserError, match="already has other votes from “pilot"):
        import_votes(study, file(["bo,p1,alpha,beta,left"]))
    export(study, "csv", tmp_path / "own.csv")
    with pytest.raises(UserError, match="looks like an export of this study"):
        import_votes(study, tmp_path / "own.csv")
    assert ImportedVote.objects.count() == 6 and Event.objects.filter(kind="import").count() == 1


def test_an_imported_rater_never_merges_with_one_of_the_sites(make_study, visitor, file):
    study = make_study(prompts=3)
    visitor().join().prefer("alpha")
    name = study.raters.get().pseudonym
    import_votes(study, file([f"{name},p{number},alpha,beta,tie" for number in (1, 2, 3)]))
    assert results(study).summary.raters == 2


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (HEADER, ["a,p1,alpha,betta,left", "a,p1,zed,beta,left"], "no method “betta” and “zed”. Did you mean “beta”"),
        (HEADER, ["a,p1,alpha,beta,left", "a,p77,alpha,beta,left"], "no prompt “p77”"),
        (f"{HEADER},prompt_text", ["a,p1,alpha,beta,left,scene number 2"], "different texts for “p1”"),
        (f"{HEADER},criterion", ["a,p1,alpha,beta,left,speed"], "no criterion “speed”"),
        (f"{HEADER},simulated", ["a,p1,alpha,beta,left,false"], "has real votes"),
        ("rater,prompt,method,rating", ["a,p1,alpha,3"], "and the file holds ratings"),
        (HEADER, ["a,p1,alpha,alpha,left"], "No vote in the file compares"),
    ],
)
def test_what_the_study_does_not_know_is_refused_by_name(make_study, file, header, rows, message):
    study = make_study(prompts=2, opened=False)
    with pytest.raises(UserError, match=message):
        import_votes(study, file(rows, header))
    assert not study.vote_imports.exists()


def test_simulated_votes_stay_out_of_a_real_study(make_study, file):
    with pytest.raises(UserError, match="has simulated votes"):
        import_votes(make_study(simulated=False, opened=False), file([f"{EARLIER[0]},true"], f"{HEADER},simulated"))


def test_other_tools_columns_and_prompts_by_their_text_are_read(study, file, commands):
    path = file(["scene  number 2,beta,alpha,1", "scene number 1,alpha,beta,0"], "caption,model_a,model_b,label")
    commands.run("votes", "import", "trial", path, "--columns", "choice=label", "--choices", "1=left,0=right")
    rows = ImportedVote.objects.order_by("id").values_list("rater", "prompt__key", "method__name", "choice")
    assert list(rows) == [(None, "p2", "beta", "left"), (None, "p1", "alpha", "right")]
    assert tally(commands.results()) == (6, 2, 0, 2)


def test_numbers_that_a_table_stored_with_a_point_are_still_ids(make_study, file):
    study = make_study(prompts=2, opened=False)
    study.pool.prompts.filter(key="p2").update(key="2")
    import_votes(study, file(["ann,2.0,alpha,beta,left"]))
    assert ImportedVote.objects.get().prompt.text == "scene number 2"


def test_imported_votes_fill_no_target_and_leave_the_deck_alone(make_study, file):
    study = make_study(prompts=3, voting={"target_votes": 4, "adaptive": True})
    deck = list(Item.objects.values())
    import_votes(study, file())
    states.close_if_due(study)
    assert study.state == "open" and list(Item.objects.values()) == deck and summary(study).votes == 0


def test_methods_prompts_and_the_question_are_frozen_until_the_import_is_removed(make_study, file, commands):
    study = make_study(prompts=4, opened=False)
    import_votes(study, file())
    beta, prompts = study.methods.get(name="beta"), list(study.pool.prompts.all())
    changes = [
        lambda: commands.change(question="Which is redder?"),
        lambda: methods.rename_method(beta, "delta"),
        lambda: pools.edit_prompt(prompts[0], text="another scene"),
        lambda: pools.remove_prompts(study.pool, prompts[1:2]),
        lambda: methods.remove_method(beta),
        lambda: copies.delete_study(study),
    ]
    for change in changes:
        with pytest.raises(UserError, match="has votes"):
            change()
    remove_import(study, "pilot.csv")
    for change in changes:
        change()


@pytest.mark.django_db(transaction=True)
def test_a_backup_carries_imports_and_every_other_table_that_lasts(study, file, tmp_path):
    import_votes(study, file())
    before = results(study).to_dict()
    saved = saving.save(tmp_path / "backup.zip").manifest.tables
    absent = {
        model.__name__ for model in apps.get_app_config("study").get_models() if model._meta.db_table not in saved
    }
    assert absent == {"JobRequest", "CachedResults", "Throttle", "Worker"}
    remove_import(study, "pilot.csv")
    restoring.restore(tmp_path / "backup.zip", overwrite=True)
    assert results(Study.objects.get()).to_dict() == before and len(before["sources"]) == 2


def test_deleting_a_study_deletes_its_imports(study, file):
    import_votes(study, file())
    copies.delete_study(study, with_votes=True)
    assert not ImportedVote.objects.exists() and not Study.objects.exists()


def test_seeing_imported_votes_before_the_close_widens_only_the_pooled_intervals(make_study, visitor, file, commands):
    study = make_study(prompts=3)
    import_votes(study, file())
    commands.results()
    visitor().join().finish()
    states.close_study(study)
    found = commands.results()
    assert [found["live"], *(each["live"] for each in found["sources"])] == [True, False, False]


@pytest.mark.parametrize("kind", ["mixed", "ranking", "best", "ratings", "samples"])
def test_an_export_of_any_kind_gives_another_study_the_same_numbers(make_study, visitor, tmp_path, kind):
    first = make_study(prompts=2, **KINDS[kind])
    judged(first, visitor, 2)
    states.close_study(first)
    export(first, "csv", tmp_path / "votes.csv")
    second = make_study(slug="second", prompts=2, **KINDS[kind])
    judged(second, visitor, 1)
    import_votes(second, tmp_path / "votes.csv")
    expected, found = (rounded(json.dumps(results(each).to_dict())) for each in (first, second))
    own, imported = found["sources"]
    for key in ("votes", "raters", "means", "differences", "mean_ranks", "picks", "rankings"):
        assert imported[key] == expected[key]
    assert [each["ci"] for each in imported["comparisons"]] == [each["ci"] for each in expected["comparisons"]]
    assert found["votes"] == own["votes"] + imported["votes"] == 3 * own["votes"]
    assert export(second, "hf", tmp_path / "hf").count == 1.5 * pl.read_csv(tmp_path / "votes.csv").height
    criterion = second.rules.asked[-1].name
    assert export(second, "arena", tmp_path / "arena.jsonl", criterion=criterion).count


@pytest.mark.parametrize(
    ("rows", "criterion", "message"),
    [
        (["a,p1,alpha,3"], None, "does not say which one each vote answers"),
        (["a,p1,alpha,0"], "fit", "whole numbers from 1 to 5"),
        (["a,p1,alpha,2.5"], "fit", "with fractions"),
        (["a,p1,alpha,3"], "sharp", "from 1 to 2"),
    ],
)
def test_ratings_must_fit_their_criterions_scale(make_study, file, rows, criterion, message):
    study = make_study(prompts=1, opened=False, **KINDS["ratings"])
    with pytest.raises(UserError, match=message):
        import_votes(study, file(rows, "rater,prompt,method,rating"), criterion=criterion)
