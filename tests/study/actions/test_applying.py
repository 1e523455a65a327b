"""An image stays with its prompt, whatever happens to the prompt file afterwards."""

import pytest
import tomlkit

from analysis.errors import InputError
from study.actions import applying, pools, states
from study.config import studyfile
from study.errors import UserError
from study.inputs.prompts import read_prompts
from study.models import Item, Pool, Study
from tests.support.folders import pairing, picture, write

pytestmark = pytest.mark.django_db

TEXTS = ["owl", "elk", "ant", "yak", "eel", "emu", "cod", "ram", "fox", "bee"]


def drawn(method, texts=TEXTS):
    return {text: picture(method + text) for text in texts if text in TEXTS}


@pytest.fixture
def apply(tmp_path):
    """Two folders of 1.png to 10.png, made for TEXTS. Applies them with `lines` as the prompt file."""
    for method in "ab":
        write(tmp_path / method, {f"{row}.png": data for row, data in enumerate(drawn(method).values(), 1)})

    def apply(lines=TEXTS, rematch=False, keys=None, methods="ab", **top):
        tables = {name: {"kind": "import", "folder": name, **(keys or {}).get(name, {})} for name in methods}
        document = {"slug": "s", "prompts": "prompts.txt", "methods": tables} | top
        write(tmp_path, {"prompts.txt": "\n".join(lines), "study.toml": tomlkit.dumps(document)})
        return applying.apply(studyfile.read(tmp_path), rematch=rematch).study

    return apply


EARLIER = {name: {"match_by": "earlier"} for name in "ab"}


@pytest.mark.parametrize("lines", [sorted(TEXTS), TEXTS[:2] + TEXTS[3:], [*TEXTS[:4], "gnu", *TEXTS[5:]]])
def test_an_edited_prompt_file_is_refused_until_the_user_says_which_list_is_right(apply, lines):
    study = apply()
    with pytest.raises(InputError) as refusal:
        apply(lines)
    assert all(
        advice in str(refusal.value) for advice in ("“a” in a:", "[methods.b]", '`match_by = "earlier"`', "--rematch")
    )
    assert pairing(study, "a") == drawn("a")
    for _ in range(2):
        assert pairing(apply(lines, keys=EARLIER), "b") == drawn("b", lines)
    assert list(study.pool.prompts.values_list("key", "text")) == [(str(n), t) for n, t in enumerate(lines, 1)]
    assert pairing(apply(keys=EARLIER), "a") == drawn("a")


def test_rematch_is_for_one_apply(apply):
    apply()
    lines = ["owls", *TEXTS[1:]]
    assert pairing(apply(lines, rematch=True), "a")["owls"] == drawn("a")["owl"]
    assert pairing(apply(lines), "a")["owls"] == drawn("a")["owl"]
    with pytest.raises(InputError, match="was imported for"):
        apply(lines[::-1])


def test_case_and_punctuation_are_no_other_text(apply):
    apply()
    assert pairing(apply(["Owl.", *TEXTS[1:]]), "a")["Owl."] == drawn("a")["owl"]


def test_a_renamed_method_remembers_too(apply):
    apply()
    with pytest.raises(InputError, match=r"“c” in a: 1\.png was imported for “owl”"):
        apply(sorted(TEXTS), methods="cb", keys={"c": {"folder": "a"}})


def test_a_new_folder_of_numbers_is_doubted_once_the_list_has_changed(apply, tmp_path):
    apply()
    write(tmp_path / "c", {f"{row}.png": picture("c" + text) for row, text in enumerate(sorted(TEXTS), 1)})
    with pytest.raises(InputError, match=r"older list.*\n.*`first_number = 1`"):
        apply(sorted(TEXTS), methods="abc", keys=EARLIER)
    study = apply(sorted(TEXTS), methods="abc", keys=EARLIER | {"c": {"first_number": 1}})
    assert pairing(study, "c") == drawn("c")


def import_lines(folder, lines, name="shared", **options):
    return pools.import_prompts(
        name, read_prompts(write(folder, {"p.txt": "\n".join(lines)}) / "p.txt").rows, {}, **options
    )


def test_replacing_a_named_pool_moves_images_with_their_texts(apply, tmp_path):
    import_lines(tmp_path, TEXTS)
    study = apply(prompts="shared")
    states.open_study(study)
    lines = ["gnu", *sorted(TEXTS[1:])]
    imported = import_lines(tmp_path, lines, replace=True)
    assert (imported.changed, imported.renumbered, imported.removed) == (1, 8, 0)
    assert pairing(study, "a") == drawn("a", lines)
    assert sorted(study.items.values_list("prompt__text", flat=True)) == lines[1:]
    with pytest.raises(InputError, match="was imported for"):
        apply(prompts="shared")


def test_a_reworded_prompt_is_remembered_after_its_image_has_gone(apply, tmp_path):
    import_lines(tmp_path, TEXTS)
    apply(prompts="shared")
    import_lines(tmp_path, ["gnu", *TEXTS[1:]], replace=True)
    with pytest.raises(InputError, match=r"1\.png was imported for “owl”, but it would now go to “gnu”"):
        apply(prompts="shared")


def test_prompts_with_votes_keep_their_ids(apply, visitor):
    states.open_study(apply())
    visitor("s").join().answer("left")
    with pytest.raises(UserError, match="cannot get another id"):
        apply(sorted(TEXTS), keys=EARLIER)
    assert pairing(apply([*TEXTS, "gnu"]), "a") == drawn("a")


def test_prompts_without_ids_are_appended(tmp_path):
    import_lines(tmp_path, ["owl", "elk"])
    for added in (2, 0):
        assert import_lines(tmp_path, ["ant", "owl", "yak"]).added == added
    pool = Pool.objects.get()
    assert list(pool.prompts.values_list("key", "text")) == [("1", "owl"), ("2", "elk"), ("3", "ant"), ("4", "yak")]
    assert pool.numbered_by_row


def test_a_folder_of_prompt_files(apply, tmp_path):
    write(tmp_path / "texts", {f"{row}.txt": text for row, text in enumerate(TEXTS, 1)})
    assert pairing(apply(prompts="texts"), "a") == drawn("a")


def test_attention_checks_follow_the_images(apply, tmp_path):
    checks = {"count": 2, "exclude_after": 1}
    study = apply(checks=checks)
    states.open_study(study)
    apply(TEXTS[::-1], rematch=True, checks=checks)
    live = study.items.checks().filter(status=Item.Status.LIVE)
    assert live.count() == 10
    for item in live:
        assert item.slots.get(slot=item.right_slot).image.outputs.filter(prompt=item.prompt).exists()


def test_a_photo_does_not_follow_its_number_either(apply, tmp_path):
    write(tmp_path / "photos", {f"{row}.png": picture(text) for row, text in enumerate(TEXTS, 1)})
    apply(photos="photos")
    with pytest.raises(UserError, match=r"photo 1\.png belongs to another text than “ant”"):
        apply(sorted(TEXTS), keys=EARLIER, photos="photos")
    assert not apply(photos="photos").pool.prompts.filter(reference=None).exists()


def test_a_supplied_check_does_not_follow_its_id_either(apply, tmp_path):
    write(tmp_path, {"good.png": picture("good"), "bad.png": picture("bad")})
    checks = {"count": 1, "exclude_after": 1, "pairs": [{"prompt": "1", "good": "good.png", "bad": "bad.png"}]}
    apply(checks=checks)
    with pytest.raises(UserError, match="was an attention check for another text"):
        apply(sorted(TEXTS), keys=EARLIER, checks=checks)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"cut short", "is not a PNG"), (picture(1, kind="WEBP", frames=2), "has several frames")],
    ids=["broken", "animated"],
)
def test_a_bad_image_is_named_with_its_method_and_folder(apply, tmp_path, content, message):
    write(tmp_path, {"b/3.png": content})
    with pytest.raises(InputError, match=f"The images of “b” in b: 3.png {message}"):
        apply()
    assert not Study.objects.exists()


def test_the_commands_say_what_they_did(diptych):
    folder = diptych.folder
    for method in "abc":
        write(
            folder / method,
            {f"{n}.{kind}": picture(f"{method}{n}", kind=kind) for n, kind in enumerate(["avif", "tiff", "bmp"])},
        )
    methods = {name: {"kind": "import", "folder": name} for name in "abc"}
    document = {"slug": "s", "prompts": "p.csv", "compare": [["a", "b"]], "methods": methods}
    write(folder, {"p.csv": "prompt,notes\nowl,x\nelk,y\nant,z", "study.toml": tomlkit.dumps(document)})
    said = " ".join(diptych.run("apply", folder).split())
    assert "a: images for 3 prompts, by their names" in said
    assert "not used: notes" in said
    assert "In no comparison, so no rater will see it: c" in said
    assert "3 pairs" in diptych.run("open", "s")
    assert "Deleted “s”" in diptych.run("delete", "s", "--yes")
    assert not [path for path in diptych.home.rglob("*") if path.suffix in (".jpg", ".avif", ".tiff", ".bmp")]
