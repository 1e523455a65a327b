"""Replacing, adding to and renaming a method's images, and settling a zip that can be read in two ways."""

import io
import zipfile

import pytest

from tests.support.console import upload
from tests.support.folders import pairing, picture

TEXTS = ["owl", "elk", "ant", "yak", "eel", "emu"]


def drawn(label="", texts=TEXTS):
    return {text: picture(label + text) for text in texts}


def zipped(files, name="ours.zip"):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for member, content in files.items():
            archive.writestr(member, content)
    return upload(name, data.getvalue())


def numbered(images, first=1, name="ours.zip"):
    return zipped({f"{TEXTS.index(text) + first}.png": data for text, data in images.items()}, name)


@pytest.fixture
def study(ada):
    from study.actions import sharing, studies
    from study.config.rules import Rules
    from study.models import Pool

    ada.get("pools/new/").press("Read the file", name="animals", file=upload("p.txt", "\n".join(TEXTS)))
    ada.press("Import the prompts")
    study = studies.create_study("s", Pool.objects.get(), Rules())
    sharing.take_ownership(study, ada.user)
    return study


@pytest.fixture
def send(ada, study):
    return lambda *zips: ada.post("studies/s/methods/upload/", zips=list(zips))


def test_a_corrected_zip_leaves_no_wrong_image(send, study):
    send(numbered(drawn("wrong"))).press("Import the images")
    corrected = drawn("right", TEXTS[:1] + TEXTS[2:])
    page = send(numbered(corrected))
    assert "Replace: none of them stays, which leaves 1 prompt without an image." in page.text
    assert "Add: those for 1 prompt stay, and those for 5 prompts are replaced." in page.text
    assert "ours has images for 5 of 6 prompts" in page.press("Import the images").text
    assert pairing(study, "ours") == corrected
    assert study.methods.count() == 1


def test_adding_keeps_the_others(send, study):
    send(numbered(drawn())).press("Import the images")
    send(numbered(drawn("new", ["elk"]))).press("Import the images", **{"name-0-mode": "add"})
    assert pairing(study, "ours") == drawn() | drawn("new", ["elk"])


def test_a_known_name_that_is_typed_in_is_offered_the_choice_first(send, study):
    send(numbered(drawn())).press("Import the images")
    page = send(numbered(drawn("new", ["elk"]), name="fix.zip")).press("Import the images", **{"name-0": "ours"})
    assert "“ours” has images for 6 prompts already" in page.text
    assert pairing(study, "ours") == drawn()


def test_a_button_settles_two_readings_and_the_missing_image_is_then_counted_alike(send, study):
    page = send(numbered(drawn(texts=TEXTS[1:]), first=0))
    assert page.cells("[id^=reading]") == ["If 1.png shows “elk”.", "If 1.png shows “owl”."]
    page.press("Read it this way").press("Import the images")
    assert pairing(study, "ours") == drawn(texts=TEXTS[1:])
    send(numbered(drawn(texts=["owl"]), first=0)).press("Import the images")
    assert pairing(study, "ours") == drawn()


def test_the_fields_settle_a_running_counter(send, study):
    files = {f"img_{n}.png": picture(TEXTS[n // 2] + " " * (n % 2)) for n in range(12)}
    page = send(zipped(files)).press("Match again", **{"naming-0-images_per_prompt": "0"})
    assert page.cells(".error")
    page.press("Match again", **{"naming-0-name_pattern": "img_{id}", "naming-0-images_per_prompt": "2"})
    page.press("Import the images")
    assert pairing(study, "ours") == drawn()


def replace_prompts(ada, study, lines):
    ada.get(f"pools/{study.pool_id}/import/").press(
        "Read the file", file=upload("p.txt", "\n".join(lines)), replace="on"
    )
    said = ada.text
    ada.press("Import the prompts")
    return said


def test_replacing_the_pools_contents_keeps_images_with_their_texts(ada, send, study):
    send(numbered(drawn())).press("Import the images")
    assert "keep their images: 5" in replace_prompts(ada, study, sorted(TEXTS[1:]))
    assert pairing(study, "ours") == drawn(texts=TEXTS[1:])
    assert "was imported for “owl”" in send(numbered(drawn())).text
    ada.press("Read it this way").press("Import the images")
    assert pairing(study, "ours") == drawn(texts=TEXTS[1:])


def test_a_reworded_prompt_loses_its_image_unless_it_is_only_corrected(ada, send, study):
    send(numbered(drawn())).press("Import the images")
    owl, elk = (f"pools/{study.pool_id}/prompts/{prompt.pk}/" for prompt in study.pool.prompts.all()[:2])
    ada.get(owl).press("Save", text="a gnu")
    ada.get(elk).press("Save", text="an elk", keep_images="on")
    kept = drawn(texts=TEXTS[2:]) | {"an elk": drawn()["elk"]}
    assert pairing(study, "ours") == kept
    send(numbered(drawn())).press("Match afresh").press("Import the images")
    assert pairing(study, "ours") == kept | {"a gnu": drawn()["owl"]}


def test_prompts_that_change_after_the_check_stop_the_import(ada, send, study):
    waiting = send(numbered(drawn())).path
    replace_prompts(ada, study, sorted(TEXTS))
    assert "The prompts have changed since you checked" in ada.get(waiting).press("Import the images").text
    assert not study.methods.exists()


def test_a_second_tab_cannot_overwrite_without_asking(ada, send, study):
    waiting = send(numbered(drawn("late"))).path
    send(numbered(drawn())).press("Import the images")
    assert "has been given images meanwhile" in ada.get(waiting).press("Import the images").text
    assert pairing(study, "ours") == drawn()


def test_refused_uploads_do_not_pile_up(ada, send):
    for _ in range(3):
        send(zipped({"nothing.png": picture(1)}))
    assert ada.get("studies/s/").text.count("found nothing to import") == 1
    send(numbered(drawn())).press("Import the images")
    assert "found nothing to import" not in ada.text


def test_a_method_is_renamed_until_it_has_votes(ada, own_study, visitor):
    from study.actions import methods

    study = own_study()
    selector = methods.save_method(study, "best", "select", {"from": ["alpha"], "scorer": "clip"})
    page = f"studies/trial/methods/{study.methods.get(name='alpha').pk}/"
    assert "already has a method called" in ada.get(page).press("Rename", name="beta").text
    assert "ours vs beta" in ada.get(page).press("Rename", name="ours").text
    selector.refresh_from_db()
    assert selector.sources == ["ours"]
    ada.get(page)
    visitor().join().answer("left")
    assert "cannot be renamed" in ada.press("Rename", name="late").text


def test_the_gallery_shows_a_tiff_as_something_that_browsers_can(ada, send, study):
    send(zipped({"owl.tif": picture(1, kind="TIFF")})).press("Import the images")
    ada.get(f"studies/s/images/{study.methods.get().outputs.get().image_id}")
    assert (ada.response["Content-Type"], ada.content[:2]) == ("image/jpeg", b"\xff\xd8")


def test_the_settings_page_settles_images_that_differ_in_shape(ada, send, study):
    send(zipped({"owl.png": picture(1, (8, 16))}), zipped({"owl.png": picture(2)}, "other.zip"))
    assert "prompt 1 (ours 8×16, other 8×8)" in ada.press("Import the images").text
    field = ada.follow("Settings").page.select_one("select[name$=fit]")
    ada.press(field.find_parent("form").select("button")[-1].text.strip(), **{field["name"]: "crop"})
    ada.get("studies/s/").press("Open the study")
    assert study.items.get().fit == "crop"
