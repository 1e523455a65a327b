"""Choosing and retiring comparisons."""

from tests.support.console import upload

CHOOSE = "studies/trial/comparisons/"


def test_a_retired_comparison_keeps_its_results_through_every_form(own_study, ada, visitor):
    study = own_study(prompts=2, methods=3)
    visitor().join().finish()
    assert "Retired alpha vs beta" in ada.get(CHOOSE).press("Retire alpha vs beta").text
    ada.press("Save").get("studies/trial/settings/").press("Save", **{"rules-title": "New"})
    ada.post("studies/trial/file/", file=upload("study.toml", ada.get("studies/trial/study.toml").content))
    visitor().join().finish()
    assert ada.get("studies/trial/results/").cells("[aria-label=Progress] tbody tr") == [
        *("alpha vs beta retired 2 1 2 of 2", "alpha vs gamma 4 2 2 of 2", "beta vs gamma 4 2 2 of 2")
    ]
    assert ada.press("Show the win rates").cells(".rates tbody tr")[0].startswith("alpha vs beta retired")
    ada.get(CHOOSE).press("Bring back alpha vs beta")
    assert not study.arms(retired=True)


def test_an_older_tab_neither_drops_nor_brings_back_a_comparison(own_study, ada, make_study):
    study = own_study(opened=False, prompts=1)
    ada.get(CHOOSE)
    make_study(opened=False, prompts=1, methods=3)
    assert "changed after you opened this page" in ada.press("Save").text and study.comparisons.count() == 3


def test_the_last_comparison_of_an_open_study_is_not_retired(own_study, ada):
    study = own_study(prompts=1, methods=3, baseline="alpha")
    assert "meets the baseline, alpha" in ada.get(CHOOSE).text and not ada.page.select(".matrix")
    assert "Close the study instead" in ada.press("Retire beta vs alpha").press("Retire gamma vs alpha").text
    assert list(study.arms(retired=False).values()) == [("gamma", "alpha")]


def test_groups_that_leave_a_method_out_are_balanced_with_one_button(own_study, ada):
    three = [["alpha", "beta", "gamma"]]
    study = own_study(opened=False, prompts=1, methods=4, voting={"methods_per_trial": 3}, compare=three)
    ada.get("studies/trial/").follow("Choose comparisons").press("Include every method equally")
    assert study.comparisons.count() == 4
