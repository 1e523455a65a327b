"""Every console URL, as people who have no business there."""

import re

import pytest
from django.apps import apps
from django.urls import get_resolver, reverse

from study.actions import accounts, sharing, states
from study.models import Image, JobRequest, Member, Role
from tests.support.console import upload, zipped
from tests.support.trials import image_in

NO_LOGIN = {"login", "logout", "join", "guest"}
PERSONAL = {"index", "pools", "account", "invite", "tokens", "new_study", "new_from_file", "new_pool", "merge"}
VIEWERS_SEE = {
    *("study", "qr_code", "settings", "download_file", "methods", "method", "generation", "gallery", "gallery_prompt"),
    *("review", "disputes", "image", "results", "raters", "downloads", "sharing", "log", "pool", "prompt", "sample"),
    "answers",
}
VIEWERS_POST = {"downloads", "pool", "sample", "results"}  # Each makes or shows something for the viewer.
OWNERS_ONLY = {"delete_study", "unshare", "publish"}
SECRETS = ("hush", "scene number", "alpha")


@pytest.fixture
def study(own_study, ada, visitor):
    study = own_study(slug="hush")
    visitor("hush").join().finish()
    ada.post("studies/hush/downloads/", what="csv")
    return study


def urls(study):
    """The path of each of the console's routes, by name, filled in with the study's things."""
    prompt = study.pool.prompts.first().pk
    rows = {"image": image_in(study.items.first(), 0), "gallery_prompt": prompt}
    rows |= dict.fromkeys(["method", "copy_method", "remove_method"], study.methods.first().pk)
    rows |= dict.fromkeys(["exclude", "restore"], study.raters.first().pk)
    known = {
        "slug": study.slug,
        "kind": "sample",
        "prompt_id": prompt,
        "key": JobRequest.objects.first().key,
        "secret": "x",
        "what": "survey",
    }
    routes = get_resolver().namespace_dict["console"][1].reverse_dict
    found = {}
    for name in (name for name in routes if isinstance(name, str)):
        (_, parameters), *_ = routes[name][0]
        given = known | {"pk": rows[name] if "slug" in parameters and "pk" in parameters else study.pool_id}
        found[name] = reverse(f"console:{name}", kwargs={parameter: given[parameter] for parameter in parameters})
    assert len(found) > 50
    return found


def buttons(study):
    """What each of the buttons would send."""
    image, member = image_in(study.items.first(), 0), study.members.first().pk
    fields = {"withdraw": image, "member": member, "slug": study.slug, "with_votes": "on", "reason": "x", "role": 3}
    return [fields | {"to": "close", "username": "eve", "cancel": "", "remove": "", "discard": ""}, {"to": "publish"}]


def everything():
    return {model: list(model.objects.order_by("pk").values()) for model in apps.get_app_config("study").get_models()}


def test_a_stranger_is_sent_to_log_in(study, researcher):
    stranger, before = researcher().client, everything()
    for name, url in urls(study).items():
        if name not in NO_LOGIN:
            for response in (stranger.get(url), *(stranger.post(url, data) for data in buttons(study))):
                assert (response.status_code, response.url.split("?")[0]) == (302, "/console/login/"), name
    assert everything() == before


@pytest.mark.parametrize("administrator", [False, True])
def test_another_studys_owner_finds_nothing(study, researcher, own_study, administrator):
    eve = researcher("eve", administrator)
    own_study(eve, slug="theirs", texts=["one", "two"])
    before = everything()
    for name, url in urls(study).items():
        if name in PERSONAL:
            assert "hush" not in eve.client.get(url, follow=True).text, name
        elif name not in NO_LOGIN:
            for response in (eve.client.get(url), *(eve.client.post(url, data) for data in buttons(study))):
                assert response.status_code == 404, name
                assert not any(secret in response.text for secret in SECRETS), name
    assert everything() == before


def test_ids_from_another_study_do_not_work_in_ones_own(study, researcher, own_study):
    eve = researcher("eve")
    theirs = own_study(eve, slug="theirs", texts=["one"])
    private = Image.objects.exclude(outputs__method__study=theirs).first()
    before = everything()
    for name, url in urls(study).items():
        if re.search(r"/studies/hush/.*\d", url) and name != "image":
            assert eve.client.post(url.replace("hush", "theirs"), buttons(study)[0]).status_code == 404, name
    assert eve.get(f"studies/theirs/images/{private.pk}").status == 404
    assert eve.post("studies/theirs/review/", withdraw=private.pk).status == 404
    assert eve.post("studies/theirs/sharing/remove/", member=study.members.get().pk).status == 404
    assert eve.get(f"pools/{theirs.pool_id}/prompts/{study.pool.prompts.first().pk}/").status == 404
    assert eve.get(f"studies/theirs/methods/new/sample/?like={study.methods.first().pk}").status == 404
    assert "valid choice" in eve.post("new/", slug="x", question="?", pool=study.pool_id).text
    assert "valid choice" in eve.post("pools/merge/", name="x", pools=[study.pool_id, theirs.pool_id]).text
    copying = f"studies/theirs/methods/{theirs.methods.first().pk}/copy/"
    assert "valid choice" in eve.post(copying, study=study.pk, name="planted").text
    assert everything() == before


def test_a_viewer_looks_and_changes_nothing(study, researcher, ada):
    eve = researcher("eve")
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    theirs = {name: url for name, url in urls(study).items() if name not in NO_LOGIN | PERSONAL}
    for name, url in theirs.items():
        assert eve.get(url).status == (200 if name in VIEWERS_SEE else 404 if "/jobs/" in url else 403), name
    before = everything()
    for name, url in theirs.items():
        for data in buttons(study) if name not in VIEWERS_POST else []:
            assert eve.client.post(url, data).status_code == (404 if "/jobs/" in url else 403), name
    assert eve.post("studies/hush/downloads/", what="payments").status == 403
    assert everything() == before


def test_an_editor_does_all_but_share_publish_and_delete(study, researcher, ada):
    eve = researcher("eve")
    sharing.share(study, eve.user, Role.EDITOR, by=ada.user)
    for name, url in urls(study).items():
        if name not in NO_LOGIN | PERSONAL and "/jobs/" not in url:
            assert eve.get(url).status == (403 if name in OWNERS_ONLY else 200), name
    assert eve.post("studies/hush/sharing/", username="eve", role=Role.OWNER).status == 403


def test_losing_a_role_ends_downloads_and_unfinished_imports(study, researcher, ada):
    eve = researcher("eve")
    sharing.share(study, eve.user, Role.EDITOR, by=ada.user)
    export = eve.post("studies/hush/downloads/", what="csv").path
    images = eve.post("studies/hush/methods/upload/", zips=upload("new.zip", zipped("gamma", [1]))).path
    prompts = eve.post(f"pools/{study.pool_id}/import/", file=upload("more.csv", "id,prompt\nq,a dog")).path
    sharing.share(study, eve.user, Role.VIEWER, by=ada.user)
    assert [eve.post(images, **{"name-0": "new"}).status, eve.post(prompts).status] == [403, 403]
    assert eve.get(f"{export}file").status == 200
    sharing.share(study, eve.user, None, by=ada.user)
    assert eve.get(f"{export}file").status == 404


def test_command_line_studies_are_the_administrators_until_they_have_an_owner(make_study, researcher, ada):
    make_study()
    root, other = researcher("root", True), researcher("other", True)
    assert [person.get("studies/trial/").status for person in (root, other, ada)] == [200, 200, 404]
    root.post("studies/trial/sharing/", username="ada", role=Role.VIEWER)
    assert [person.get("studies/trial/").status for person in (root, other, ada)] == [200, 200, 200]
    root.post("studies/trial/sharing/", username="ada", role=Role.OWNER)
    assert [person.get("studies/trial/").status for person in (root, other, ada)] == [200, 404, 200]


def test_the_last_owner_cannot_leave(study, ada):
    assert "needs an owner" in ada.post("studies/hush/sharing/remove/", member=study.members.get().pk).text
    assert "needs an owner" in ada.post("studies/hush/sharing/", username="ada", role=Role.VIEWER).text
    assert Member.objects.get().role == Role.OWNER


def test_a_pool_cannot_be_edited_under_somebody_elses_study(own_study, researcher, ada):
    study, eve = own_study(opened=False), researcher("eve")
    sharing.share(study, eve.user, Role.EDITOR, by=ada.user)
    prompt = f"pools/{study.pool_id}/prompts/{study.pool.prompts.first().pk}/"
    assert "Changed the text" in eve.get(prompt).press("Save", text="by an editor").text
    ada.post("studies/trial/copy/", slug="private")
    assert eve.post(prompt, text="again").status == 403
    assert (
        "may not edit"
        in eve.get("studies/trial/settings/").press("Save", **{"writer-on": "on", "writer-model": "a/b"}).text
    )
    eve.post("studies/trial/copy/", slug="hers")
    assert "Changed the text" in ada.get(prompt).press("Save", text="not locked by her copy").text


def test_the_guest_sees_one_study_and_makes_nothing(study, make_study, researcher):
    demo, guest = make_study(slug="demo"), researcher()
    assert guest.get(f"guest/{accounts.guest_pass(demo)}/").path == "/console/studies/demo/results/"
    assert guest.cells("[data-votes]") == ["0"]
    assert guest.get("studies/hush/").status == 404
    for path in (
        "new/",
        "new/file/",
        "pools/new/",
        "pools/merge/",
        "account/",
        "account/invite/",
        "account/tokens/",
        "studies/demo/copy/",
    ):
        assert guest.post(path).status == 403, path
    assert guest.post(f"pools/{demo.pool_id}/", copy="").status == 403


def test_results_are_public_only_while_closed_and_published(study, researcher, ada):
    anyone = researcher()
    assert "Close the study first" in ada.post("studies/hush/sharing/publish/", to="publish").text
    states.close_study(study)
    assert anyone.get("/results/hush/").status == 404
    ada.get("studies/hush/sharing/").press("Publish the results")
    assert anyone.get("/results/hush/").cells("[data-rate]") == ["100.0%"]
    assert "The votes are simulated" in anyone.text
    assert not anyone.page.select("img, script, form, [style]")
    assert study.raters.get().pseudonym not in anyone.text
    states.open_study(study)
    assert anyone.get("/results/hush/").status == 404
    states.close_study(study)
    assert anyone.get("/results/hush/").status == 404


def test_no_page_allows_inline_scripts_or_skips_the_csrf_check(study, ada):
    for name, url in urls(study).items():
        if name != "logout":
            response = ada.client.get(url)
            assert "script-src 'self'; style-src 'self';" in response["Content-Security-Policy"], name
            assert response.streaming or not re.search(rb"<script(?![^>]* src=)", response.content), name
    ada.client.handler.enforce_csrf_checks = True
    assert {ada.client.post(url).status_code for url in urls(study).values()} == {403}
