import re
import stat
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from study.inputs import images, sources
from study.inputs.names import Names, file_stem
from study.inputs.naming import Unclear

POOL = {"1": "A cat, asleep.", "2": "un café", "3": "7"}


def match_images(path, pool):
    return images.match_images(path, Names(pool))


def zipped(path, files, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(params=["folder", "zip"])
def match(request, tmp_path):
    """Match files that each hold their own name, and any others that are given with their contents."""

    def match(names, pool=POOL, others=None):
        files = {name: name for name in names} | (others or {})
        if request.param == "zip":
            return match_images(zipped(tmp_path / "run.zip", files), pool)
        for name, content in files.items():
            (path := tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
        return match_images(tmp_path / "run", pool)

    return match


def contents(matching):
    return {key: [image.read().decode() for image in found] for key, found in matching.matched.items()}


def numbered(numbers):
    return {str(number): f"prompt {number}" for number in numbers}


@pytest.mark.parametrize(
    "names",
    [
        ["1.png", "2.JPG", "3.WebP"],
        ["0001.png", "0002.jpeg", "0003.png"],
        ["out/run/1.png", "out/run/2.png", "out/run/3.png"],
        ["2/1.png", "2/2.png", "2/3.png"],
        ["1/0.png", "2/0.png", "3/0.png"],
        ["A cat, asleep..png", "un café.png", "7.png"],
        ["a_cat_asleep.png", unicodedata.normalize("NFD", "Un-Café.png"), "7.png"],
    ],
)
def test_each_naming_finds_every_prompt(match, names):
    stray = [".DS_Store", "__MACOSX/out/._1.png", "._2.png", "Thumbs.db", ".ipynb_checkpoints/1.png"]
    matching = match(names + stray)
    assert contents(matching) == {key: [name] for key, name in zip(POOL, names, strict=True)}
    assert matching.missing == matching.left_over == []


def test_candidates_come_in_natural_order_and_the_rest_is_reported(match):
    matching = match(["1/10.png", "1/2.png", "3.png", "grid.png", "2.gif"])
    assert contents(matching) == {"1": ["1/2.png", "1/10.png"], "3": ["3.png"]}
    assert (matching.missing, matching.left_over) == (["2"], ["2.gif", "grid.png"])


def test_exact_ids_win_over_padding_and_case(match):
    pool = {"7": "a", "007": "b", "Cat": "c", "set/1": "d"}
    names = ["7.png", "007.png", "cat.png", "set/1.png"]
    assert contents(match(names, pool)) == {key: [name] for key, name in zip(pool, names, strict=True)}


def test_long_texts_match_when_cut_short(match):
    pool = {"1": "a cat " * 60, "2": "a dog " * 60}
    assert list(match([pool["2"][:200] + ".png", "a cat a cat.png"], pool).matched) == ["2"]


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        (range(5), range(1, 6)),
        (range(1, 6), range(5)),
        (range(3), range(1, 6)),
        (range(1, 3), range(5)),
        (range(6), range(1, 6)),
        (range(2, 7), range(1, 6)),
        (range(10, 15), range(11, 16)),
        ([0], [1]),
    ],
)
@pytest.mark.parametrize(("name", "prompt_id"), [("{}.png", "{}"), ("run/{:03}/a.png", "{}"), ("p{}.png", "P{}")])
def test_a_possible_shift_is_refused(match, files, ids, name, prompt_id):
    with pytest.raises(Unclear, match=r"numbered from|numbers were one"):
        match([name.format(number) for number in files], {prompt_id.format(number): "text" for number in ids})


@pytest.mark.parametrize(
    ("files", "ids"), [(range(5), range(5)), ([0, 1], range(5)), ([1, 2], range(1, 6)), (range(1, 9), [2, 5])]
)
def test_numbers_that_agree_are_accepted(match, files, ids):
    matching = match([f"{number}.png" for number in files], numbered(ids))
    assert contents(matching) == {str(number): [f"{number}.png"] for number in ids if number in files}


@pytest.mark.parametrize(
    ("names", "pool", "message"),
    [
        (["1.png", "1.jpg"], POOL, "1.jpg and 1.png both match prompt “1”"),
        (["1.png", "01.png"], POOL, "both match"),
        (["07.png"], {"7": "a", "007": "b"}, "fits both prompt “7” and prompt “007”"),
        (["a cat.png"], {"1": "a cat", "2": "a cat"}, "fits both"),
        (["a.png", "b.png"], {"a": "b", "b": "a"}, "More than one part"),
        (["3/1.png", "3/2.png"], POOL, "More than one part"),
        (["sd/1.png", "mine/1.png"], POOL, "If mine/ and sd/ hold different methods"),
        (["notes.txt"], POOL, "holds no PNG, JPEG, WebP"),
    ],
)
def test_anything_ambiguous_is_refused(match, names, pool, message):
    with pytest.raises(InputError, match=message):
        match(names, pool)


@pytest.mark.parametrize(
    ("name", "manifest"),
    [
        ("metadata.csv", "File_Name;ID\r\nimg\\0.png;1\r\n./img/1.png;2\r\nimg/2.png;2\r\nimg/3.png;99\r\n"),
        ("Metadata.CSV", 'file_name,id,prompt\nimg/0.png,1,"a cat, asleep"\nimg/2.png,2,\nimg/1.png,,un café\n'),
        (
            "metadata.jsonl",
            '{"file_name": "img/0.png", "text": "A cat, asleep."}\n{"file_name": "img/1.png", "text": "un café"}\n'
            '{"file_name": "img/2.png", "text": "un café"}\n{"file_name": "img/3.png", "text": "another"}\n',
        ),
    ],
)
def test_a_manifest_decides(match, name, manifest):
    matching = match([f"top/img/{number}.png" for number in range(4)], others={f"top/{name}": manifest})
    assert contents(matching) == {"1": ["top/img/0.png"], "2": ["top/img/1.png", "top/img/2.png"]}
    assert (matching.missing, matching.left_over) == (["3"], ["top/img/3.png"])


def test_a_manifest_settles_a_missing_first_image(match):
    matching = match(["1.png"], numbered(range(3)), {"metadata.csv": "file_name,id\n1.png,1\n"})
    assert matching.missing == ["0", "2"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("file_name,id\n../outside.png,1", "row 2: “../outside.png” is not"),
        ("file_name,id\n{outside},1", "row 2: .* is not"),
        ("file_name,id\na.png,0\na.png,1", "numbered from 0"),
        ("file_name,id,text\na.png,1,un café", "row 2: in the pool, “un café” is not the prompt with id “1”"),
        ("file_name,id,text\na.png,0,un café", "row 2: in the pool"),
        ("file_name,id,text\na.png,0,\na.png,1,", "numbered from 0"),
        ("file_name,id\na.png,", "row 2: the row names no prompt"),
        ("file_name,seed\na.png,1", "needs a column"),
    ],
)
def test_faults_in_a_manifest(match, tmp_path, manifest, message):
    (outside := tmp_path / "outside.png").write_text("private")
    with pytest.raises(InputError, match=message):
        match(["a.png"], others={"metadata.csv": manifest.format(outside=outside)})


def test_zips_cannot_point_outside(tmp_path):
    link = zipfile.ZipInfo("2.png")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    for member in ("../2.png", f"{tmp_path}/2.png", link):
        with pytest.raises(InputError, match="link or points outside"):
            match_images(zipped(tmp_path / "run.zip", {"1.png": "a", member: "outside.png"}), POOL)
    assert [path.name for path in tmp_path.iterdir()] == ["run.zip"]


def test_a_folder_that_links_to_itself_is_read_once(tmp_path):
    (tmp_path / "1.png").write_text("a")
    (tmp_path / "again").symlink_to(tmp_path)
    assert match_images(tmp_path, POOL).left_over == []


def test_utf8_names_that_the_zip_does_not_declare(tmp_path):
    path = zipped(tmp_path / "run.zip", {"un cafXX.png": "a"})
    path.write_bytes(path.read_bytes().replace(b"XX", "é".encode()))
    assert contents(match_images(path, POOL)) == {"2": ["a"]}


def test_damaged_and_missing_zips(tmp_path):
    path = zipped(tmp_path / "run.zip", {"1.png": "pixels"})
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"pixels", b"pixelz"))
    with pytest.raises(InputError, match=r"1\.png is damaged"):
        match_images(path, POOL).matched["1"][0].read()
    path.write_bytes(whole[:40])
    with pytest.raises(InputError, match="neither a folder nor a complete zip"):
        match_images(path, POOL)
    with pytest.raises(InputError, match="gone cannot be read"):
        match_images(tmp_path / "gone", POOL)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FILE_BYTES", "MAX_UNPACKED_BYTES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(sources, limit, 1)
    with pytest.raises(InputError, match="than the limit"):
        match_images(zipped(tmp_path / "run.zip", {"1.png": "aa", "2.png": "bb"}), POOL)


def test_threads_can_read_one_zip(tmp_path):
    files = {f"{number}.png": f"{number} " * 5000 for number in range(1, 200)}
    path = zipped(tmp_path / "run.zip", files, compression=zipfile.ZIP_DEFLATED)
    found = [each[0] for each in match_images(path, numbered(range(1, 200))).matched.values()]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda image: image.read().decode(), found)) == list(files.values())


IDS = st.text("aA./\\%~ é:1", min_size=1, max_size=4) | st.sampled_from(
    ["con", "NUL.a", "猫" * 200, "猫" * 199, "A" * 200]
)


@given(ids=st.lists(IDS, min_size=1, unique=True))
def test_file_stems_are_safe_and_match_their_ids(tmp_path_factory, ids):
    names = [f"{file_stem(prompt_id)}.png" for prompt_id in ids]
    assert len({name.lower() for name in names}) == len(ids)
    assert all(re.fullmatch(r"(?!\.|con\.|nul\.)[a-z0-9%~._-]{1,255}", name.lower()) for name in names)
    path = zipped(tmp_path_factory.getbasetemp() / "stems.zip", dict(zip(names, ids, strict=True)))
    assert contents(match_images(path, dict.fromkeys(ids, "text"))) == {prompt_id: [prompt_id] for prompt_id in ids}


def test_plain_ids_are_their_own_stems():
    assert [file_stem(name) for name in ("007", "coco_12-a", "v1.5", "a/b")] == ["007", "coco_12-a", "v1.5", "a%2Fb"]
