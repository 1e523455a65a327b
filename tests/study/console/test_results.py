"""The dashboard, raters, gallery and downloads."""

import io
import json
import subprocess
import sys
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from PIL import Image as Pillow

from benchmarks.console import pages
from benchmarks.seed import seed
from generation.contract import Scored
from study.actions import candidates, methods, raters, scores, sharing, states
from study.models import CachedResults, Image, Role
from study.queries import dashboard, freshness, results
from tests.support.console import run_jobs, upload, zipped
from tests.support.studies import identify, picture
from tests.support.trials import image_in

RESULTS = "studies/trial/results/"
SHOW = "Show the win rates"


@pytest.fixture
def study(own_study, visitor):
    """Two raters prefer alpha, and one beta."""
    study = own_study()
    for method in ("alpha", "alpha", "beta"):
        visitor().join().finish(method)
    return study


def figures(person):
    return person.cells("[data-votes], [data-rate]")


def test_the_dashboard_shows_the_results_and_each_new_vote(study, ada, visitor):
    low, high = results.results(study).to_dict()["comparisons"][0]["overall_ci"]
    assert figures(ada.get(RESULTS).press(SHOW)) == ["18", "66.7%"]
    assert f"{low:.1%} – {high:.1%}" in ada.text
    assert "however often you look" in ada.text
    assert ada.follow("By category").cells("tr.part th") == ["even", "odd"]
    visitor().join().prefer("beta")
    assert figures(ada.get(RESULTS)) == ["19", "63.2%"]
    states.close_study(study)
    assert "its win rates were seen before it ended" in ada.get(RESULTS).text


def test_an_open_study_shows_progress_and_nothing_of_who_is_winning(study, ada):
    text = ada.get(RESULTS).text
    assert ada.cells("[aria-label=Progress] tbody tr") == ["alpha vs beta 18 3 6 of 6"] and "Rater quality" in text
    assert "about 1.6 times as wide" in text and not any(mark in text for mark in ("66.7", "12–6", "Elo"))
    assert not ada.get("studies/trial/disagreements/").page.select("figure") and "are hidden" in ada.text
    assert "makes its final intervals wider" in ada.get("studies/trial/downloads/").text
    for path in pages(study).values():
        ada.get(path)
    states.close_study(study)
    assert figures(ada.get(RESULTS)) == ["18", "66.7%"] and "however often you look" not in ada.text


def test_each_colleague_asks_to_see_the_win_rates_and_the_history_says_who_did(study, ada, researcher):
    eve = researcher("eve")
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    eve.get(RESULTS).press(SHOW).get(RESULTS)
    assert [(event.user, event.after) for event in study.events.filter(kind="look")] == [(eve.user, {"votes": 18})]
    assert figures(ada.get(RESULTS)) == ["18"] and "have already been seen" in ada.text


def test_the_public_page_is_a_look_if_the_study_is_reopened(study, researcher, visitor):
    states.close_study(study)
    sharing.publish(study)
    assert figures(researcher().get("/results/trial/").get("/results/trial/")) == ["18", "66.7%"]
    states.open_study(study)
    visitor().join().finish()
    states.close_study(study)
    assert results.results(study).summary.live


def test_withdrawing_an_image_moves_no_number(own_study, ada, visitor):
    study = own_study(opened=False)
    ada.post("studies/trial/methods/upload/?method=beta", zips=upload("same.zip", zipped("alpha", [1])))
    ada.press("Import the images", **{"name-0-mode": "add"}).press("Open the study")
    rater = visitor().join()
    voted = [rater.sides()[0][1], rater.prefer("alpha") and rater.sides()[0][1]]
    rater.prefer("alpha")
    before = ada.get(RESULTS).press(SHOW).cells(".rates tbody tr")
    for item in study.items.exclude(prompt__key=f"p{voted[0]}"):
        ada.post("studies/trial/review/", withdraw=image_in(item, 0))
    assert ada.get(RESULTS).cells(".rates tbody tr") == before and before[0].endswith("2 of 5")
    assert "the 1 vote already cast on them still counts" in ada.text and "not in these numbers" not in ada.text


def test_short_careless_visits_are_warned_of_and_both_tabs_count_the_same_exclusions(own_study, ada, visitor):
    study = own_study(prompts=12, checks={"count": 4, "every": 2, "exclude_after": 3})
    for _ in range(12):
        rater = visitor().join()
        for _ in range(4):
            (_, left), (_, right) = rater.sides()
            rater.answer("right" if left == right or f"scene number {left}<" in rater.page else "left")
    visitor().join()
    raters.exclude(study.raters.latest("id"), "No votes at all")
    checks, haste = ada.get(RESULTS).cells("[data-warning]")
    assert "missed 24 of 24 attention checks" in checks and haste.startswith("Most votes were hasty")
    assert ada.cells("[data-excluded]") == ["1 0 votes"]
    assert len(ada.get("studies/trial/raters/?view=excluded").cells("tbody tr")) == 1


def test_the_rate_counts_identical_pairs_and_missing_images_show(own_study, ada, visitor):
    study = own_study(opened=False)
    ada.post("studies/trial/methods/upload/?method=beta", zips=upload("same.zip", zipped("alpha", [1])))
    ada.press("Import the images", **{"name-0-mode": "add"}).press("Open the study")
    ada.post("studies/trial/review/", withdraw=image_in(study.items.get(prompt__key="p2"), 1))
    visitor().join().finish()
    assert figures(ada.get(RESULTS).press(SHOW)) == ["4", "91.7%"]
    assert "100.0% of wins and losses 17% identical" in ada.text
    assert "We withdrew 1 image of beta" in ada.text


def test_a_large_study_shows_stored_numbers_with_their_age(study, ada, visitor, monkeypatch):
    monkeypatch.setattr(freshness, "SMALL", 0)
    ada.get(RESULTS)
    visitor().join().finish()
    assert figures(ada.get(RESULTS))[0] == "18"
    assert "seconds ago" in ada.text or "second ago" in ada.text
    CachedResults.objects.update(counted_at=timezone.now() - timedelta(minutes=5))
    assert figures(ada.get(RESULTS))[0] == "24"


@pytest.mark.parametrize("change", [lambda rater: raters.exclude(rater, "x"), raters.withdraw])
@pytest.mark.parametrize("small", [0, 1000])
def test_numbers_from_before_an_exclusion_or_withdrawal_never_show(study, ada, monkeypatch, change, small):
    monkeypatch.setattr(freshness, "SMALL", small)
    states.close_study(study)
    sharing.publish(study)
    ada.get(RESULTS)
    change(study.raters.last())
    for path in (f"/console/{RESULTS}", "/results/trial/", "/console/studies/trial/disagreements/"):
        assert not any(mark in ada.client.get(path).text for mark in ("data-votes", "<figure")), path
    run_jobs()
    assert figures(ada.get(RESULTS)) == ["12", "100.0%"]
    assert bool(ada.page.select("[data-age]")) == (not small)  # Late answers may still reach a large study.


def test_a_fault_in_the_statistics_is_shown_and_not_tried_without_end(study, ada, monkeypatch):
    monkeypatch.setattr(dashboard, "votes_frame", lambda study: 1 / 0)
    assert "could not be worked out: ZeroDivisionError" in ada.get(RESULTS).text


def test_a_rater_is_excluded_and_restored(study, ada):
    contrarian = study.raters.last().pseudonym
    ada.get(f"studies/trial/raters/?q={contrarian}").follow("Exclude").press("Exclude", reason="a colleague")
    assert figures(ada.get(RESULTS).press(SHOW)) == ["12", "100.0%"]
    (row,) = ada.get("studies/trial/raters/?view=excluded").cells("tbody tr")
    assert row.startswith(f"{contrarian} complete 6")
    assert "a colleague" in row
    ada.follow("Restore").press("Restore", reason="a mistake")
    assert figures(ada.get(RESULTS)) == ["18", "66.7%"]


def test_only_editors_see_panel_ids(own_study, ada, researcher, visitor):
    study, eve = own_study(panel={"completion_code": "C"}), researcher("eve")
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    visitor().join("?PROLIFIC_PID=worker77").finish()
    assert "worker77" in ada.get("studies/trial/raters/?q=worker77").cells("tbody")[0]
    assert "worker77" not in eve.get("studies/trial/raters/").text
    assert not eve.get("studies/trial/raters/?q=worker77").cells("tbody tr")
    assert (
        b"worker77,complete"
        in ada.get("studies/trial/downloads/").press("Export the payment list").follow("Download").content
    )


def test_disagreements_put_each_count_under_its_own_image(own_study, ada, visitor):
    own_study(prompts=3, compare=[["beta", "alpha"]])
    for dissents in ({2}, {2, 3}, set(), set(), set()):
        rater = visitor().join()
        while rater.trial:
            rater.prefer("beta" if rater.sides()[0][1] in dissents else "alpha")
    figures = ada.get(RESULTS).press(SHOW).get("studies/trial/disagreements/").page.select("figure")
    shown = [(identify(ada.get(figure.img["src"]).content), figure.figcaption.text) for figure in figures]
    assert shown == [
        *((("alpha", 2), "3 votes for alpha"), (("beta", 2), "2 votes for beta")),
        *((("alpha", 3), "4 votes for alpha"), (("beta", 3), "1 vote for beta")),
    ]


def test_reported_and_flagged_images_wait_for_review(own_study, ada, visitor):
    study = own_study(opened=False, safety_check=True)
    flagged = study.methods.last().outputs.first().image_id
    scores.store_safety({pk: pk == flagged for pk in Image.objects.values_list("id", flat=True)})
    states.open_study(study)
    visitor().join().answer("report_left")
    assert "Flagged or reported: 2 images" in ada.get("studies/trial/").text
    assert ada.get("studies/trial/review/").cells("figcaption > p:not(.row)") == [
        "Reported by 1 rater",
        "Flagged by the safety checker",
    ]
    ada.press("Withdraw").press("Keep")
    assert "No flagged or reported image is waiting" in ada.text
    assert study.items.filter(status="live").count() == 5
    assert study.items.get(slots__image=flagged).status == "live"


def test_the_gallery_shows_a_selectors_candidates_and_tifa_answers(own_study, ada):
    study = own_study(opened=False, prompts=1)
    ada.post(
        "studies/trial/methods/new/select/",
        **{"method-name": "best", "method-from": ["alpha", "beta"], "method-scorer": "tifa"},
    )
    prompt = study.pool.prompts.get()
    draws = list(prompt.draws.order_by("method"))
    found = {
        (prompt.pk, draw.candidate.image_id): Scored(
            n,
            {
                "answers": [
                    {
                        "question": "A cat?",
                        "expected": "yes",
                        "chosen": said,
                        "correct": bool(n),
                        "element_type": "animal",
                    }
                ]
            },
        )
        for n, (draw, said) in enumerate(zip(draws, ["no", "yes"], strict=True))
    }
    scores.store_scores(study, "tifa", found, {})
    rivals = [{"source": draw.method.name, "index": 0, "score": n} for n, draw in enumerate(draws)]
    candidates.store_selection(study.methods.last(), prompt, draws[1], rivals[1] | {"candidates": rivals})
    tiles = [image["src"] for image in ada.get("studies/trial/gallery/").page.select("td img")]
    assert [identify(ada.get(source).content)[0] for source in tiles] == ["alpha", "beta", "beta"]
    assert ada.get("studies/trial/gallery/").follow("scene number 1").cells("section figcaption") == [
        "alpha #1 tifa 0.00 A cat? no (should be yes)",
        "beta #1 chosen tifa 1.00 A cat? yes",
    ]
    assert "best 1.000 1 image" in ada.get(RESULTS).text


def test_a_heavy_image_is_shrunk_for_the_gallery_and_kept_for_a_closer_look(own_study, ada):
    study, original = own_study(), io.BytesIO()
    picture("gamma", 1, (800, 400)).save(original, "PNG", compress_level=0)
    zips = upload("big.zip", zipped("gamma", [], **{"p1.png": original.getvalue()}))
    ada.post("studies/trial/methods/upload/", zips=zips).press("Import the images")
    path = f"studies/trial/images/{study.methods.last().outputs.get().image_id}"
    assert ada.get(path).content == original.getvalue()
    assert Pillow.open(io.BytesIO(ada.get(f"{path}?small").content)).size == (320, 160)
    assert ada.response["Cache-Control"].startswith("private")


@pytest.mark.parametrize("path", ["images/{}", "gallery/{}/", "methods/{}/", "raters/{}/exclude/"])
def test_an_impossible_id_is_not_found(own_study, ada, path):
    own_study(opened=False, prompts=1)
    assert ada.get(f"studies/trial/{path.format(10**30)}").status == 404


def test_users_text_stays_text(own_study, ada, visitor):
    nasty = '<i x-init="1">"'
    study = own_study(texts=[nasty, "b"], title=nasty, question=nasty)
    methods.copy_method(study.methods.first(), study, nasty)
    study.pool.prompts.update(category=nasty)
    for method in ("alpha", "beta"):
        visitor().join().finish(method)
    for path in pages(study).values():
        assert b"<i x-init" not in ada.get(path).content or path.endswith(".toml"), path


def test_a_download_is_refused_once_a_rater_in_it_has_withdrawn(study, ada):
    made = ada.get("studies/trial/downloads/").press("Export jsonl").path
    assert len([json.loads(line) for line in ada.follow("Download").content.splitlines()]) == 18
    raters.withdraw(study.raters.first())
    assert "out of date" in ada.get(f"{made}file").text


def test_a_download_is_refused_once_an_image_in_it_has_been_replaced(own_study, ada):
    own_study(opened=False)
    made = ada.get("studies/trial/downloads/").press("Export images").path
    ada.post("studies/trial/methods/upload/?method=beta", zips=upload("new.zip", zipped("gamma", [1])))
    ada.press("Import the images", **{"name-0-mode": "add"})
    assert "out of date" in ada.get(f"{made}file").text


@pytest.mark.parametrize(("button", "inside"), [("Make the report", "report.html"), ("Export images", "alpha/p1.png")])
def test_folders_come_as_zips(study, ada, button, inside):
    ada.get("studies/trial/downloads/").press(button).follow("Download")
    assert any(name.endswith(inside) for name in zipfile.ZipFile(io.BytesIO(ada.content)).namelist())


def test_the_number_of_queries_does_not_grow(ada, monkeypatch):
    monkeypatch.setattr(freshness, "SMALL", 0)

    def queries(slug, *sizes):
        study = seed(*sizes, slug=slug, votes_per_rater=4, image_side=16)
        sharing.take_ownership(study, ada.user)
        counts = {}
        for name, path in pages(study).items():
            assert ada.get(path).status == 200, name
            with CaptureQueriesContext(connection) as made:
                ada.client.get(path)
            counts[name] = len(made)
        return counts

    assert queries("small", 2, 2, 40) == queries("larger", 12, 5, 400)


def test_a_web_process_loads_no_heavy_library(tmp_path):
    heavy = "{'torch', 'numpy', 'polars', 'scipy', 'matplotlib', 'pyarrow'}"
    code = f"import django, sys; django.setup(); import study.urls; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
