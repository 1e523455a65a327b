"""Asking before harm, and what reloading, going back or leaving leads to."""

import re
import shutil
import unicodedata

import pytest

from study.models import Invitation, Review, Trial
from study.server.advice import for_console
from tests.support.console import upload
from tests.support.studies import Visitor, write_study


def test_withdrawing_an_image_that_methods_share_says_so_first(ada, own_study, tmp_path, monkeypatch):
    def with_a_twin(folder, **keys):
        file = write_study(folder, **keys)
        shutil.copy(folder / "alpha/p1.png", folder / "gamma/p1.png")
        return file

    monkeypatch.setattr("tests.conftest.write_study", with_a_twin)
    study = own_study(methods=3)
    first, second = (f"studies/trial/gallery/{prompt.pk}/" for prompt in study.pool.prompts.all()[:2])
    assert ada.get(first).press("Withdraw").cells("form li") == ["alpha, for prompt p1", "gamma, for prompt p1"]
    assert not Review.objects.exists()
    assert ada.press("Withdraw it from all").cells(".tile .badge") == ["withdrawn"] * 2
    assert ada.get(second).press("Withdraw").cells(".tile .badge") == ["withdrawn"]


def test_searching_ignores_the_case_of_any_letter(ada, own_study):
    own_study(texts=["a café (small)", unicodedata.normalize("NFD", "the Café"), "a cafe", "Большой ΟΔΌΣ", "Straße"])
    expected = {"CAFÉ": 2, "É (S": 1, "é.*": 0, "большой οδός": 1, "STRAßE": 1, "A CAFE": 1}
    for query, count in expected.items():
        assert len(ada.get(f"studies/trial/gallery/?q={query}").page.select("tbody tr .tile")) == 2 * count, query


@pytest.mark.parametrize("opened", [False, True])
def test_a_preview_starts_at_the_welcome_page_and_ends_in_the_console(ada, own_study, opened):
    own_study(opened=opened, voting={"access_code": "x"})
    ada.post("studies/trial/preview/")
    if not opened:
        ada.press("Start it")
    assert "Before you start" in ada.text and "This is a preview" in ada.page.aside.text
    assert "1 of 6" in ada.press("I agree, start").text
    previewer = Visitor(ada.client)
    previewer.open()
    assert "2 of 6" in previewer.answer("left").content.decode()
    ada.post(ada.page.aside.form["action"])
    assert (ada.status, ada.path) == (200, "/console/studies/trial/") and not Trial.objects.exists()


@pytest.mark.parametrize("path, fields", [("studies/trial/sharing/", {"role": 1}), ("account/invite/", {})])
def test_reloading_makes_no_second_invitation(researcher, own_study, path, fields):
    root = researcher("root", administrator=True)
    own_study(owner=root)
    root.post(path, **fields)
    assert b"/console/join/" in root.content and root.response.request["REQUEST_METHOD"] == "GET"
    assert b"/console/join/" not in root.get(root.path).content
    assert Invitation.objects.count() == 1


def test_the_payments_page_has_the_ids_to_approve_even_after_the_panel_is_off(ada, own_study, make_study, visitor):
    own_study(panel={"votes": 2, "completion_code": "C0DE"})
    visitor().join("?PROLIFIC_PID=done").finish(), visitor().join("?PROLIFIC_PID=halfway").answer("left")
    make_study()
    ada.get("studies/trial/").follow("See whom to pay")
    assert ada.page.textarea.text.split() == ["done"]
    assert ada.cells("tbody tr") == ["Complete Yes 1", "Incomplete No 1"]
    assert "payments" in ada.press("Export the payment list").text


@pytest.mark.parametrize(
    "message, shown",
    [
        ("Use another pool, or replace its contents (--replace).", "Use another pool, or replace its contents."),
        ("The file is missing. `diptych doctor` looks into it.", "The file is missing."),
        ("It can be added only by `diptych apply`.", "It can be added only by the command line."),
        (
            "It needs X. Install it: pip install '.[x]'",
            "It needs X. Whoever runs this site can install it.",
        ),
        ("Row 2 is twice there.\nThe prompt “a cat --ar 3:2” is long.", None),
    ],
)
def test_advice_for_the_command_line_is_left_out(message, shown):
    assert for_console(message) == (shown or message)


def test_a_finished_task_leads_to_its_result_however_often_it_is_opened(ada, own_study):
    own_study(opened=False)
    task = ada.client.post("/console/studies/trial/state/", {"to": "open"})["Location"]
    for _ in range(3):
        assert ada.get(task).status == 200 and ada.path == "/console/studies/trial/"
    assert "That task has ended" in ada.get("jobs/0123456789abcdef/").text and ada.status == 200


def test_a_refused_task_leads_back_to_its_form(ada, own_study, visitor):
    own_study()
    text = ada.get("studies/trial/study.toml").content.decode().replace("more faithful", "truer")
    visitor().join().answer("left")
    assert "has votes" in ada.post("studies/trial/file/", file=upload("study.toml", text)).text
    assert ada.follow("Go back").path == "/console/studies/trial/file/"


def test_no_page_or_refusal_names_a_command_or_a_flag(ada, own_study, researcher):
    study = own_study()
    pages = [ada.get(f"studies/trial/{tab}").text for tab in ("", "downloads/", "generation/", "settings/")]
    pages.append(researcher().get("login/").text)
    ada.post(f"pools/{study.pool_id}/import/", file=upload("more.csv", "id,prompt\np1,another scene\n"))
    pages += [ada.text, ada.press("Import the prompts").text]
    assert "another pool" in pages[-1]
    assert not [text for text in pages if re.search(r"diptych [a-z]| --[a-z]|\(--", text)]
