import json
import shutil
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from study.inputs import limits, prompts
from study.inputs.prompts import PromptRow, WhichColumn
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


def read_prompts(path, **options):
    return prompts.read_prompts(path, **options).rows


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
        ("p.csv", ",prompt\n0,\"['a', 'b']\"\n", "row 2: the text is a list"),
        ("p.json", {"1": ["a", "b"], "2": ["c"]}, "“1” has a list of texts"),
        ("p.txt", '{\n "pets": ["a cat"\n}', "line 3: this is not valid JSON"),
        ("p.csv", "id,category,text\n1,x,a\n2,x,b\n3,y,c\n2,y,d\n5,y,e", "the id “2” is a duplicate"),
        ("p.csv", "id,text,question\n1,a,x?\n2,a,y?\n3,b,z?", "has a row for each question"),
        ("p.csv", "item_id,text,question\n7,a,x?\n7,b,y?\n4,c,z?\n4,c,w?", "row 3: the id “7” is a duplicate"),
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


@pytest.mark.parametrize("header", ["", "No.", "#", "Index", "prompt_number", "Unnamed: 0", "sample id"])
@pytest.mark.parametrize("numbers", [(2, 1, 3, 4), (1, 2, 4, 5), (3, 2, 1, 0)])
def test_a_sorted_or_thinned_sheet_is_not_numbered_afresh(save, header, numbers):
    rows = [f"{header},prompt", *(f"{number},scene {number}" for number in numbers)]
    with pytest.raises(InputError, match="call that column id"):
        read_prompts(save("p.csv", "\n".join(rows)))


@pytest.mark.parametrize(
    ("header", "numbers"), [("no", "123"), ("index", "012"), ("number", "211"), ("seed", "321"), ("coco_id", "987")]
)
def test_numbers_that_cannot_mislead_are_ignored(save, header, numbers):
    rows = read_prompts(
        save("p.csv", "\n".join([f"{header},prompt", *(f"{number},cat {at}" for at, number in enumerate(numbers))]))
    )
    assert [row.id for row in rows] == ["1", "2", "3"]


TWO_BY_TWO = [("a cat", "pets"), ("a dog", "pets"), ("a pear", "food"), ("a plum", "food")]
BY_CATEGORY = {"pets": ["a cat", "a dog"], "food": ["a pear", "a plum"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", BY_CATEGORY),
        ("p.txt", json.dumps(BY_CATEGORY, indent=2)),
        ("p.csv", BY_CATEGORY),
        ("p.txt", "\n".join(json.dumps({"tag": tag, "prompt": text}) for text, tag in TWO_BY_TWO)),
        ("p.json", {"prompt": [text for text, _ in TWO_BY_TWO], "type": [tag for _, tag in TWO_BY_TWO]}),
        ("p.csv", "Type,Prompt\npets,a cat\nPETS,a dog\nfood,a pear\nFood,a plum"),
        ("p.csv", "category,prompt,seed\n" + "".join(f"{c},{t},{n}\n" for t, c in TWO_BY_TWO for n in (5, 6))),
    ],
)
def test_categories_as_published_files_give_them(save, name, content):
    rows = read_prompts(save(name, content))
    assert [(row.id, row.text, row.category) for row in rows] == [(str(n), *row) for n, row in enumerate(TWO_BY_TWO, 1)]
    assert all(row.by_row for row in rows)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("p.csv", "id,prompt\n12.0,a cat\n3.0,a dog", ["12", "3"]),
        ("p.csv", "id,prompt\n1.0,a cat\n1.1,a dog", ["1.0", "1.1"]),
        ("p.csv", "id,category,prompt\n0,pets,a cat\n0,wild,a dog", ["pets/0", "wild/0"]),
        ("p.json", {"pets": {"0": "a cat"}, "wild": {"0": "a dog"}}, ["pets/0", "wild/0"]),
        ("p.csv", "id,prompt,question\n7,a cat,x?\n7,a cat,y?\n4,a dog,z?", ["7", "4"]),
        (
            "p.csv",
            "proposition_id,item_id,text,type\n1,c_7,a cat,noun\n2,c_7,a cat,verb\n1,c_4,a dog,noun",
            ["c_7", "c_4"],
        ),
        ("p.csv", "text,question\na cat,x?\na cat,y?\na dog,z?", ["1", "2"]),
        ("p.csv", "id,item,text,question\n1,7,a cat,x?\n2,7,a cat,y?\n3,4,a dog,z?", ["7", "4"]),
        ("p.txt", "7. a cat\n4. a dog", ["7", "4"]),
        ("p.txt", "7\ta cat\n4\ta dog", ["7", "4"]),
        ("p.json", {"prompt": {"0": "a cat", "1": "a dog"}}, ["1", "2"]),
    ],
)
def test_ids_as_published_files_give_them(save, name, content, expected):
    assert pairs(read_prompts(save(name, content))) == list(zip(expected, ["a cat", "a dog"], strict=True))


@pytest.mark.parametrize(
    "lines", [["{red|blue} cat", "a dog"], ["[sic] a cat", "a dog"], ["3 cats", "2 dogs"], ["a", "a"]]
)
def test_lines_that_only_look_like_something_else_are_prompts(save, lines):
    assert [row.text for row in read_prompts(save("p.txt", "\n".join(lines)))] == lines


def test_notes_say_what_was_left_out(save):
    read = prompts.read_prompts(save("p.csv", ",id,prompt,question,empty\n0,7,a cat,x?,\n1,7,a cat,y?,\n"))
    assert read.notes == [
        "These columns of p.csv were not used: question, unnamed: 0.",
        "The 2 rows of p.csv repeat their prompts, and each was taken once.",
    ]
    assert prompts.read_prompts(save("p.csv", CSV)).notes == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"10.txt": "a dog\n", "2.txt": "a cat", "m7.txt": "a hen"},
            [("2", "a cat", ""), ("10", "a dog", ""), ("m7", "a hen", "")],
        ),
        ({"1.txt": "a cat,\nasleep"}, [("1", "a cat,\nasleep", "")]),
        ({"pets/0.txt": "a cat", "wild/0.txt": "a fox"}, [("pets/0", "a cat", "pets"), ("wild/0", "a fox", "wild")]),
        (
            {"color.txt": "red\nblue", "shape.json": [{"prompt": "round"}]},
            [("1", "red", "color"), ("2", "blue", "color"), ("3", "round", "shape")],
        ),
    ],
)
def test_a_folder_of_files(save, tmp_path, files, expected):
    for name, content in files.items():
        save(f"pool/{name}", content)
    for path in (tmp_path / "pool", Path(shutil.make_archive(tmp_path / "pool", "zip", tmp_path, "pool"))):
        assert [(row.id, row.text, row.category) for row in read_prompts(path)] == expected


def test_a_folder_of_single_prompts_and_lists_is_refused(save):
    save("pool/cat.txt", "a cat")
    with pytest.raises(InputError, match=r"cat\.txt holds one prompt, but dogs\.txt has several lines"):
        read_prompts(save("pool/dogs.txt", "a dog\na pup").parent)


def test_a_shuffled_sheet_whose_numbers_have_no_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "p.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["Prompt", None], ["a dog", 2], ["a cat", 1]]):
            sheet.write_row(at, 0, row)
    with pytest.raises(InputError, match="column without a header is 2"):
        read_prompts(tmp_path / "p.xlsx")


AWKWARD = st.sampled_from(["=1+1", "'=1", "NA", "007", "text", "id", "prompt", "sep=;", '"a"', "a,b;c\td", "[a]", "😀"])
TEXT = (AWKWARD | st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), max_size=20)).map(
    str.strip
)
ROWS = st.builds(
    PromptRow,
    id=TEXT.filter(bool),
    text=TEXT.filter(bool),
    category=TEXT.map(str.lower),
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
