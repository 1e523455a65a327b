import json
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from study.inputs import limits
from study.inputs.prompts import PromptRow, WhichColumn, read_prompts
from study.publish.exports.prompts import COLUMNS, write_prompts

QUESTION = {"question": "a cat?", "choices": ["yes", "no"], "answer": "yes", "element": "cat", "element_type": "animal"}
POOL = [PromptRow("007", "un café, “très” chaud", "food"), PromptRow("NA", "null")]
CSV = 'id,prompt,category\n007,"un café, “très” chaud",food\nNA,null,\n'


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def pairs(rows):
    return [(row.id, row.text) for row in rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", CSV),
        ("p.CSV", "Pilot\r\n\r\nID;Caption;Category\r\n\r\n 007 ; un café, “très” chaud ;food\r\n;;\r\nNA;null;\r\n"),
        ("p.txt", "Id\tText\tCategory\r\n007\tun café, “très” chaud\tfood\r\nNA\tnull\t\r\n"),
        ("p.txt", CSV),
        ("p.json", '{"007": {"prompt": "un café, “très” chaud", "category": "food"}, "NA": {"prompt": "null"}}'),
        ("p.jsonl", '{"ID":"007","Text":"un café, “très” chaud","category":"food"}\r\n\r\n{"id":"NA","text":"null"}'),
    ],
)
def test_files_as_people_save_them_give_the_same_pool(save, name, text, encoding):
    assert read_prompts(save(name, text.encode(encoding))) == POOL


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", " a sign, text, photo \r\n\r\nNA\n"),
        ("p.txt", "Prompts\na sign, text, photo\nNA"),
        ("p.csv", "Prompt\na sign, text, photo\n\nNA\n"),
        ("p.json", ["a sign, text, photo", "", "NA"]),
        ("p.json", {"version": 2, "prompts": ["a sign, text, photo", "NA"]}),
        ("p.json", {"1": "a sign, text, photo", "2": "NA"}),
        ("p.json", [{"caption": "a sign, text, photo"}, {"caption": "NA"}]),
        ("p.jsonl", '"a sign, text, photo"\n"NA"\n'),
    ],
)
def test_prompts_without_ids_count_from_one(save, name, content):
    assert pairs(read_prompts(save(name, content))) == [("1", "a sign, text, photo"), ("2", "NA")]


@pytest.mark.parametrize("name", ["p.json", "p.jsonl"])
def test_a_lone_record_is_not_a_mapping_of_ids(save, name):
    assert pairs(read_prompts(save(name, {"id": "a", "prompt": "a cat"}))) == [("a", "a cat")]


@pytest.mark.parametrize(
    ("header", "columns"), [("id,Words,Notes", ["id", "words", "notes"]), ("id,text,prompt", ["text", "prompt"])]
)
def test_an_unclear_text_column_is_asked_for(save, header, columns):
    path = save("p.csv", f"{header}\n1,a cat,a dog\n")
    with pytest.raises(WhichColumn) as asked:
        read_prompts(path)
    assert asked.value.columns == columns
    assert pairs(read_prompts(path, column=columns[-1].upper())) == [("1", "a dog")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "id,text\n1,a\n\n2,b\n1,c\n", "p.csv, row 5: the id “1” is a duplicate of the one in row 2"),
        ("p.json", '{"1": "a", "1": "b"}', "p.json: the key “1” is a duplicate"),
        ("p.csv", "id,text\n1,a\n2, \n", "row 3: the prompt has no text"),
        ("p.csv", "id,text\n1,a\n,b\n", "row 3: the prompt has no id"),
        ("p.csv", f"id,text\n{'x' * 201},a\n", "row 2: the id has 201 characters"),
        ("p.txt", "a cat\na\0dog\n", "row 2: the text contains a NUL"),
        ("p.json", '["a cat", "a \\ud83d"]', "row 2: the text holds half of a character"),
        ("p.json", {"1": "a cat", "2": {"prompt": ["a", "b"]}}, "row 2: the text is a list"),
        ("p.json", "[" * 100_000, "p.json"),
        ("p.csv", "id,text\n", "p.csv has no prompts"),
        ("p.txt", "\n", "p.txt has no prompts"),
        ("p.json", [], "p.json has no prompts"),
        ("p.json", [{"text": "a", "overrides": {"part": []}}], "row 1: the override “part”"),
        ("p.json", [{"text": "a", "overrides": {"parts": ["a\0"]}}], "row 1: the overrides contain a NUL"),
        ("p.json", [{"text": "a", "questions": ["why?"]}], "row 1: questions must be a list of records"),
        ("p.csv", "text,questions\na,[{\n", "row 2: the questions are not valid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_the_file_and_row(save, name, content, message):
    with pytest.raises(InputError, match=message):
        read_prompts(save(name, content))


def test_limits(save, monkeypatch):
    with pytest.raises(InputError, match="above the limit of 200,000"):
        read_prompts(save("p.txt", "a\n" * 200_001))
    monkeypatch.setattr(limits, "PROMPT_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read_prompts(save("p.txt", "eleven bytes"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.json", [{"id": 2, "caption": "A cat.", **QUESTION}]),
        ("q.jsonl", {"caption": "a cat", **QUESTION}),
        ("q.csv", "id;question;choices;answer;element;element_type\n2;a cat?;['yes', 'no'];yes;cat;animal\n"),
        ("q.csv", "id,question,choices,answer,element,element_type\n2,a cat?,yes | no,yes,cat,animal\n"),
    ],
)
def test_questions_join_their_prompts(save, name, content):
    rows = read_prompts(save("p.txt", "a dog\na cat"), questions=save(name, content))
    assert [row.questions for row in rows] == [[], [QUESTION]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "3"}, "no prompt has the id “3”"),
        ({"answer": "maybe"}, "the answer “maybe” is not among the choices"),
        ({"choices": ["yes"]}, "a question needs at least two choices"),
        ({"caption": "a dog"}, "the question is about “a dog”"),
    ],
)
def test_bad_questions_name_their_row(save, change, message):
    questions = save("q.json", [{"id": "2", **QUESTION}, {"id": "2", **QUESTION, **change}])
    with pytest.raises(InputError, match=f"q.json, row 2: {message}"):
        read_prompts(save("p.txt", "a dog\na cat"), questions=questions)


def test_nested_parquet_columns(tmp_path):
    records = [
        {"text": "a", "questions": [QUESTION], "overrides": {"parts": ["a"], "tokens": None}},
        {"text": "b", "questions": [], "overrides": {"parts": None, "tokens": ["b"]}},
    ]
    pl.DataFrame(records).write_parquet(tmp_path / "p.parquet")
    assert read_prompts(tmp_path / "p.parquet") == [
        PromptRow("1", "a", "", [QUESTION], {"parts": ["a"]}),
        PromptRow("2", "b", "", [], {"tokens": ["b"]}),
    ]


CAPTIONS = [("9.jpg", "a cat"), ("4.jpg", "a dog"), ("9.jpg", "a cat, asleep")]
COCO = {
    "info": {},
    "images": [{"id": 9, "file_name": "9.jpg"}, {"id": 4, "file_name": "4.jpg"}],
    "annotations": [{"id": n, "image_id": int(file[0]), "caption": text} for n, (file, text) in enumerate(CAPTIONS)],
}
KARPATHY = {
    "images": [{"filename": file, "sentences": [{"sentid": n, "raw": text}]} for n, (file, text) in enumerate(CAPTIONS)]
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("captions_val2017.json", COCO),
        ("dataset_flickr30k.json", KARPATHY),
        ("results.token", "".join(f"{file}#{n}\t{text}\n" for n, (file, text) in enumerate(CAPTIONS))),
        ("captions.txt", "image,caption\n" + "".join(f'{file},"{text}"\n' for file, text in CAPTIONS)),
        ("results.csv", "image_name| comment_number| comment\n" + "".join(f"{f}| 0| {t}\n" for f, t in CAPTIONS)),
    ],
)
def test_caption_files_with_their_photos(save, tmp_path, name, content):
    with zipfile.ZipFile(photos := tmp_path / "photos.zip", "w") as archive:
        archive.writestr("val/9.jpg", "nine")
        archive.writestr("val/4.jpg", "four")
    rows = read_prompts(save(name, content), photos=photos)
    assert [(row.text, row.reference.read()) for row in rows] == [
        ("a cat", b"nine"),
        ("a dog", b"four"),
        ("a cat, asleep", b"nine"),
    ]
    rows = read_prompts(save(name, content), photos=photos, longest=True)
    assert [(row.id, row.text, row.reference.read()) for row in rows] == [
        ("9", "a cat, asleep", b"nine"),
        ("4", "a dog", b"four"),
    ]


def test_a_missing_photo_is_named(save):
    with pytest.raises(InputError, match=r"row 2: photos has no photos called “4\.jpg”"):
        read_prompts(save("c.json", COCO), photos=save("photos/9.jpg", "nine").parent)


def test_photos_can_be_named_after_ids(save):
    rows = read_prompts(save("p.txt", "a\nb"), photos=save("photos/1.jpg", "one").parent)
    assert [row.reference and row.reference.read() for row in rows] == [b"one", None]


def test_longest_needs_photos_to_group_by(save):
    with pytest.raises(InputError, match="which photo"):
        read_prompts(save("p.txt", "a\nb"), longest=True)


@pytest.mark.parametrize("header", ["No.", "#", "Index", "prompt_number", "Unnamed: 0", "sample id"])
@pytest.mark.parametrize("numbers", [(2, 1, 3, 4), (1, 2, 4, 5), (3, 2, 1, 0)])
def test_a_sorted_or_thinned_sheet_is_not_numbered_afresh(save, header, numbers):
    rows = [f"{header},prompt", *(f"{number},scene {number}" for number in numbers)]
    with pytest.raises(InputError, match="call that column id"):
        read_prompts(save("p.csv", "\n".join(rows)))


@pytest.mark.parametrize(
    ("header", "numbers"), [("no", "123"), ("index", "012"), ("number", "211"), ("seed", "321"), ("coco_id", "987")]
)
def test_numbers_that_cannot_mislead_are_ignored(save, header, numbers):
    rows = read_prompts(save("p.csv", "\n".join([f"{header},prompt", *(f"{number},a cat" for number in numbers)])))
    assert [row.id for row in rows] == ["1", "2", "3"]


AWKWARD = st.sampled_from(["=1+1", "'=1", "NA", "007", "text", "id", "prompt", "sep=;", '"a"', "a,b;c\td", "[a]", "😀"])
TEXT = (AWKWARD | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), max_size=20)).map(
    str.strip
)
ROWS = st.builds(
    PromptRow,
    id=TEXT.filter(bool),
    text=TEXT.filter(bool),
    category=TEXT,
    questions=st.lists(TEXT.map(lambda element: {**QUESTION, "element": element}), max_size=2),
    overrides=st.sampled_from([{}, {"parts": ["a", {"text": "é", "weight": -1}]}, {"tokens": []}]),
)


def record(row):
    return {column: getattr(row, column) for column in COLUMNS}


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl"])
@given(rows=st.lists(ROWS, min_size=1, max_size=4, unique_by=lambda row: row.id))
def test_written_pools_read_back_the_same(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"pool.{suffix}"
    write_prompts(map(record, rows), path)
    assert read_prompts(path) == rows


@given(texts=st.lists(TEXT.filter(bool) | st.just("a.jpg\tb"), min_size=1, max_size=4))
def test_text_files_read_back_the_same_or_are_refused(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "pool.txt"
    rows = [PromptRow(str(number), text) for number, text in enumerate(texts, 1)]
    try:
        write_prompts(map(record, rows), path)
    except InputError:
        assert not all(text.isalnum() and text != "prompt" for text in texts)
    else:
        assert read_prompts(path) == rows
