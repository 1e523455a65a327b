"""The dashboard, disagreements and downloads for each kind of answer, from simulated raters with known tastes."""

import io
import zipfile

import polars as pl
import pytest
from PIL import Image

from benchmarks.console import pages
from study.actions import sharing, states
from study.models import Trial
from tests.support.console import upload
from tests.support.studies import identify

RESULTS, DISPUTES = "studies/trial/results/", "studies/trial/disagreements/"
NASTY = '<i x-init="1">"'
TWO = {
    "looks": {"question": "Nicer?", "show_prompt": False},
    "edit": {"question": NASTY, "kind": "graded", "show_reference": True},
}


def side_of(method, shown, suffix=""):
    return ("left" if shown[0][0] == method else "right") + suffix


def places(shown, order):
    """Those of the methods in `order`, which has their first letters."""
    return "".join(str([method[0] for method, _ in shown].index(letter) + 1) for letter in order)


def closed(study, person):
    states.close_study(study)
    return person.get(RESULTS)


def disputes(person):
    """For each picture on the page, its method and prompt, and the words under it."""
    shown = [
        identify(person.client.get(image["src"]).content) for image in person.get(DISPUTES).page.select("main img")
    ]
    return [(*picture, words) for picture, words in zip(shown, person.cells("figcaption"), strict=True)]


def every_page_works(study, person):
    for path in pages(study).values():
        assert person.get(path).status == 200, path
        assert b"<i x-init" not in person.content or path.endswith(".toml"), path


@pytest.fixture
def edits(own_study, visitor):
    """All find beta nicer. Two find alpha's edit much better, and one beta's slightly, but only of prompt 2."""
    study = own_study(prompts=2, criteria=TWO, photos="photos", voting={"votes_per_pair": 4})
    for doubts in (False, False, True):
        visitor().join().work(
            lambda shown, doubts=doubts: [
                side_of("beta", shown),
                side_of("beta", shown) if doubts and shown[0][1] == 2 else side_of("alpha", shown, "_much"),
            ]
        )
    return study


def test_progress_counts_trials_and_shows_no_result(edits, ada, visitor):
    visitor().join().work(lambda shown: ["left", "tie"], most=1)
    assert ada.get(RESULTS).cells("[data-votes], [data-trials]") == ["14 on 2 criteria", "7 of 8"]
    assert ada.cells("[aria-label=Progress] tbody tr") == ["alpha vs beta 7 4 2 of 2 1 of 2"]
    assert not ada.page.select("[data-criterion]") and not disputes(ada)


def test_criteria_stay_apart_with_graded_shares_and_the_majority(edits, ada, researcher):
    assert closed(edits, ada).cells("[data-criterion=looks] :is([data-rate], [data-majority])") == ["0.0%"] * 2
    assert ada.cells("[data-criterion=edit] :is([data-rate], [data-majority])") == ["83.3%", "100.0%"]
    assert ada.cells("[data-grades] dd b") == ["83.3%", "0.0%", "0.0%", "16.7%", "0.0%"]
    shown = ada.cells("[data-criterion]")
    assert ada.get(f"{RESULTS}?detail=2").cells("[data-criterion=edit] tr.part th") == ["even", "odd"]
    assert disputes(ada) == [
        *(("kappa", 2, "Reference"), ("alpha", 2, "2 votes for alpha"), ("beta", 2, "1 vote for beta"))
    ]
    assert ada.cells("main .badge") == ["edit"]
    sharing.publish(edits)
    assert researcher().get("/results/trial/").cells("[data-criterion]") == shown
    every_page_works(edits, ada)


@pytest.mark.parametrize("criterion, preferences", [("looks", {"beta": 6}), ("edit", {"alpha": 5, "beta": 1})])
def test_dpo_is_exported_by_the_chosen_criterion(edits, ada, criterion, preferences):
    ada.get("studies/trial/downloads/").press("Export dpo", **{"criterion-dpo": criterion}).follow("Download")
    archive = zipfile.ZipFile(io.BytesIO(ada.content))
    rows = pl.concat(pl.read_parquet(archive.read(name)) for name in archive.namelist() if name.endswith(".parquet"))
    winners = [identify(row["jpg_0" if row["label_0"] == 1 else "jpg_1"])[0] for row in rows.iter_rows(named=True)]
    assert {name: winners.count(name) for name in set(winners)} == preferences


def test_ratings_give_means_and_paired_differences(own_study, ada, visitor):
    scale = {"fit": {"question": "Fits?", "kind": "scale", "labels": ["No", NASTY, "Yes"]}}
    study = own_study(prompts=2, criteria=scale)
    for odd_one in (3, 3, 1):
        visitor().join().work(
            lambda shown, odd_one=odd_one: [{("alpha", 1): odd_one, ("alpha", 2): 3}.get(shown[0], 2)]
        )
    assert ada.get(RESULTS).cells("[aria-label=Progress] tbody tr") == ["alpha 6 3 2 of 2", "beta 6 3 2 of 2"]
    assert "2.67" not in ada.text
    assert ada.press("Show the means").cells("[data-mean], [data-difference]") == ["2.67", "2.00", "+0.67"]
    assert ada.follow("By category").cells("tr.part :is(th, .n)") == ["even", "3.00", "odd", "2.33"]
    assert disputes(ada) == [("alpha", 1, "alpha 1 × No 2 × Yes")]
    assert ada.get("studies/trial/raters/").cells("tbody td:nth-of-type(4)") == ["–"] * 3
    assert sorted(closed(study, ada).get("studies/trial/raters/").cells("tbody td:nth-of-type(4)")) == [
        "2.00",
        "2.50",
        "2.50",
    ]
    every_page_works(study, ada)


def test_rankings_give_mean_ranks_and_picks_their_shares(own_study, ada, visitor):
    asked = {"order": {"question": "Order?", "kind": "rank"}, "best": {"question": "Best?"}}
    study = own_study(prompts=1, methods=3, criteria=asked, voting={"methods_per_trial": 3, "allow_ties": True})
    for order, best in (("abg", "g"), ("abg", "g"), ("agb", "g"), ("bag", "")):
        visitor().join().work(
            lambda shown, order=order, best=best: [places(shown, order), places(shown, best) or "tie"]
        )
    assert closed(study, ada).cells("[aria-label='Mean ranks'] tbody b") == [
        *("alpha", "1.25", "beta", "2.00", "gamma", "2.75")
    ]
    assert ada.cells("[data-pick]") == ["83.3%", "8.3%", "8.3%"]
    assert ada.cells("[data-criterion=order] [data-rate]") == ["75.0%", "100.0%", "75.0%"]
    assert disputes(ada) == [
        ("alpha", 1, "3 first places for alpha"),
        ("beta", 1, "1 first place for beta"),
        ("gamma", 1, "0 first places for gamma"),
    ]
    every_page_works(study, ada)


def test_samples_of_one_prompt_are_disputed_apart(own_study, ada, visitor):
    study = own_study(prompts=1, voting={"samples": 2})
    for favourite in ("alpha", "beta"):
        visitor().join().work(lambda shown, favourite=favourite: [side_of(favourite, shown)])
    assert closed(study, ada).get(DISPUTES).cells("main .badge") == ["sample 1", "sample 2"]


def test_grids_are_disputed_whole_and_reported_image_by_image(own_study, ada, visitor):
    study = own_study(prompts=1, voting={"samples": 2, "grid": True})
    visitor().join().answer("report_left")
    for slot in "01":
        rater = visitor().join()
        rater.answer("left" if Trial.objects.latest("id").layout[0] == slot else "right")
    grids = closed(study, ada).get(DISPUTES).page.select("main img")
    assert [Image.open(io.BytesIO(ada.client.get(grid["src"]).content)).width >= 96 for grid in grids] == [True] * 2
    reported = ada.get("studies/trial/review/").cells("figcaption .quiet")
    assert sorted(words.rpartition(", ")[2] for words in reported) == ["image 1", "image 2"]


def test_an_owner_publishes_a_live_leaderboard_and_takes_it_down(own_study, ada, researcher, visitor):
    study, anyone = own_study(prompts=2, methods=3, baseline="alpha"), researcher()
    visitor().join().finish("beta")
    assert anyone.get("/results/trial/").status == 404
    assert "follow the votes" in ada.get("studies/trial/sharing/").press("Publish a live leaderboard").text
    ada.get(RESULTS)
    assert anyone.get("/results/trial/").cells("[data-rate]")[0] == "100.0%" and anyone.page.select(".curve")
    assert study.events.filter(kind="look").exists() and "/console/" not in str(anyone.page.main.select("a"))
    ada.get("studies/trial/sharing/").press("Take them down")
    assert anyone.get("/results/trial/").status == 404


def test_earlier_votes_are_imported_shown_apart_and_removed(own_study, ada, visitor):
    study = own_study(prompts=2)
    visitor().join().finish("alpha")
    text = "who,prompt,left,right,choice\nw1,p1,alpha,beta,second\nw1,p2,alpha,{},second\n"
    fields = {"source": NASTY, "columns": "rater = who", "choices": "second = right"}
    closed(study, ada).follow("Import earlier votes")
    assert "betta" in ada.press("Import the votes", file=upload("a.csv", text.format("betta")), **fields).text
    ada.follow("Go back").press("Import the votes", file=upload("a.csv", text.format("beta")), **fields)
    assert ada.cells("tbody th")[0].startswith(f"{NASTY} 2 votes by 1 rater")
    assert ada.get(RESULTS).cells("[data-votes], [data-trials], [data-rate]") == ["4", "2", "50.0%"]
    assert ada.cells("[aria-label=Sources] tbody :is(th small, td b)") == ["this site", "100.0%", NASTY, "0.0%"]
    ada.follow("Import earlier votes").press("Remove")
    assert ada.get(RESULTS).cells("[data-votes], [data-rate]") == ["2", "100.0%"] and "source" not in ada.text
