import json
from unittest import mock

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.tables import ROW, neutralise, parse_table, read_table
from analysis.text import decode_text

HEADERS = ["id", "prompt"]
CLEAN = [{"id": "007", "prompt": "un café, “très” chaud"}, {"id": "NA", "prompt": "null"}]


def read(content, name="pool.csv"):
    return parse_table(content.encode() if isinstance(content, str) else content, name, HEADERS)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["é", "cafés", "Größe – €5", "a photo of bear and ßß", "½°±²³ §§§ ¿¡", ""])
def test_short_texts_with_accents_decode_exactly(text, encoding):
    assert decode_text(text.encode(encoding), "f") == text


@pytest.mark.parametrize(("text", "encoding"), [("un café", "cp1252"), ("кошка", "cp1251"), ("ねこ", "shift_jis")])
def test_a_code_page_is_refused_rather_than_guessed(text, encoding):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        decode_text(f"prompt\n{text}\n".encode(encoding), "f")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('id,prompt\n007,"un café, “très” chaud"\nNA,null\n', [2, 3]),
        ("id;prompt\r\n007;un café, “très” chaud\r\nNA;null", [2, 3]),
        ("id\tprompt\r007\tun café, “très” chaud\rNA\tnull\r", [2, 3]),
        ("sep=:\nid:prompt\n007:un café, “très” chaud\nNA:null\n", [3, 4]),
        ("Pilot, May, 2026\n\n ID | Prompt \n\n007|un café, “très” chaud\n | \nNA|null\n\n", [5, 7]),
        ("Prompt\n;id;;prompt;;\n0;007;;un café, “très” chaud;;\n1;NA;;null;;\n", [3, 4]),
        ('"id", "prompt"\n"007", "un café, “très” chaud"\n"NA", "null"\n', [2, 3]),
        ("id;prompt\n007;un café, “très” chaud\nid;prompt\nNA;null\n", [2, 4]),
    ],
)
def test_delimited_files_as_people_save_them(text, rows):
    table = read(text)
    assert table.drop(ROW).to_dicts() == CLEAN
    assert table[ROW].to_list() == rows


def test_quotation_marks_inside_cells_are_text():
    prompts = ['a 5" nail', '"stop" on a sign', 'a 6" nail', 'it says "go"']
    text = "id\tprompt\r\n" + "".join(f"{n}\t{prompt}\r\n" for n, prompt in enumerate(prompts)) + '9\t"a\n""b"""'
    assert read(text)["prompt"].to_list() == [*prompts, 'a\n"b"']


def test_a_single_column_keeps_its_commas():
    assert read('Prompt\na cat, asleep\n"a dog, awake"\n')["prompt"].to_list() == ["a cat, asleep", "a dog, awake"]


def test_unknown_headers_still_name_the_columns():
    assert read("My list\nKey;Words\n1;a, b, c\n").to_dicts() == [{"key": "1", "words": "a, b, c", ROW: 3}]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("id,prompt\n1,a cat\n2,a dog, asleep\n", "p.csv", "p.csv, row 3: there are more cells"),
        ('id,prompt\n1,"a cat\n2,a dog\n', "p.csv", "p.csv, line 2: a quotation mark"),
        ("id,prompt,Prompt\n1,a,b\n", "p.csv", "two columns called “prompt”"),
        ("", "p.csv", "p.csv is empty"),
        ("\n \n", "p.csv", "p.csv is empty"),
        ("[]", "p.json", "p.json is empty"),
        ('[{"id": 1},\n{"id": }]', "p.json", "p.json, line 2: this is not valid JSON"),
        ('{"id": 1}\n\n{"id"\n', "p.jsonl", "p.jsonl, line 3: this is not valid JSON"),
        ('[{"id": 1}, 5]', "p.json", "p.json, row 2: expected a record"),
        (b"PK\x03\x04 cut short", "p.xlsx", "p.xlsx is not a spreadsheet"),
        (b"PAR1 cut short PAR1", "p.parquet", "p.parquet is not a Parquet"),
    ],
)
def test_faults_are_named(content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv cannot be read"):
        read_table(tmp_path / "gone.csv", HEADERS)


def test_excel_values_are_text_and_rows_keep_their_numbers(tmp_path):
    rows = [[], ["Pilot"], [], ["ID", "Prompt"], [7.0, "NA"], [], ["007", "null"], [1.5, 12]]
    table = read_table(workbook(tmp_path / "p.xlsx", notes=[["Read", "me"]], pool=rows), HEADERS)
    assert table.rows() == [("7", "NA", 5), ("007", "null", 7), ("1.5", "12", 8)]


def test_a_stray_cell_in_a_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "p.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, HEADERS)
        sheet.write("XFD2000", "stray")
    with pytest.raises(InputError, match="reaches cell XFD2000"):
        read_table(path, HEADERS)


def test_two_sheets_that_fit_are_ambiguous(tmp_path):
    path = workbook(tmp_path / "p.xlsx", old=[HEADERS, [1, "a"]], new=[HEADERS, [1, "b"]])
    with pytest.raises(InputError, match=r"several sheets \(old, new\)"):
        read_table(path, HEADERS)


def test_json_and_parquet_values_are_text(tmp_path):
    records = [{"ID": 7, "Prompt": "NA", "tags": ["é"], "ok": True}, {"ID": 8, "Prompt": "", "tags": [], "ok": None}]
    expected = [("7", "NA", '["é"]', "true"), ("8", None, "[]", None)]
    pl.DataFrame(records).write_parquet(tmp_path / "p.parquet")
    lines = "\r\n\r\n".join(map(json.dumps, records))
    assert read_table(tmp_path / "p.parquet", HEADERS).drop(ROW).rows() == expected
    assert read(json.dumps(records), "p.json").drop(ROW).rows() == expected
    assert read(lines, "p.jsonl").drop(ROW).rows() == expected
    assert read(lines, "p.jsonl")[ROW].to_list() == [1, 3]


@given(st.lists(st.text("'=+-@ \t\r\n\",;a😀", min_size=1), min_size=1))
def test_neutralised_text_is_inert_and_reads_back_exactly(texts):
    table = pl.DataFrame({"id": "x", "prompt": texts}).with_columns(neutralise(pl.col("prompt")))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) or cell[0] in "\t\r" for cell in table["prompt"])
    assert read(table.write_csv())["prompt"].to_list() == texts


@pytest.mark.parametrize("only", [False, True])
@pytest.mark.parametrize("form", ["csv", "utf-16", "jsonl", "parquet"])
@given(texts=st.lists(st.text('a,"\né\u010a', min_size=1).map("x{}".format), min_size=1, max_size=30))
def test_blocks_may_end_anywhere(tmp_path_factory, form, only, texts):
    table = pl.DataFrame({"id": range(len(texts)), "prompt": texts, "notes": "n"})
    path = tmp_path_factory.getbasetemp() / f"blocks.{form}"
    if form == "parquet":
        table.write_parquet(path)
    else:
        text = table.write_ndjson() if form == "jsonl" else table.write_csv()
        path.write_bytes(text.encode("utf-16" if form == "utf-16" else "utf-8"))
    with mock.patch("analysis.text.BLOCK_CHARACTERS", 100):
        rows = read_table(path, HEADERS, only=only).rows()
    first = 2 if form in ("csv", "utf-16") else 1
    assert rows == [(str(n), text, None if only else "n", first + n) for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.csv", "id,prompt\n" + '1,"a"\n' * 50 + '2,"b\n', "line 52: a quotation mark"),
        ("v.csv", "id,prompt\n" + "1,a\n" * 50 + "2,b,c\n", "row 52: there are more cells"),
        ("v.jsonl", '{"id": 1}\n' * 50 + '{"id": }\n', "line 51: this is not valid JSON"),
    ],
    ids=["quote", "cells", "json"],
)
def test_faults_in_later_blocks_keep_their_numbers(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr("analysis.text.BLOCK_CHARACTERS", 40)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, HEADERS, only=True)


@pytest.mark.parametrize(
    "lines",
    [
        ['{"id": 7}', '{"id": "007"}', '{"id": true}', '{"id": null, "prompt": "a"}'],
        ['{"id": 1}', '{"id": true}'],
        ['{"id": 1}', '{"id": 123456789012345678901234567890123456789012}', '{"id": 1.5}'],
        ['{"id": 1}', "", '{"ID": 2}'],
        ['{"id": "a"}', '{"id": 1.50}'],
    ],
)
def test_the_quick_way_through_json_lines_changes_no_value(tmp_path, lines):
    (path := tmp_path / "v.jsonl").write_text("\n".join(lines))
    assert read_table(path, HEADERS, only=True).equals(read_table(path, HEADERS))


RECORDS = st.lists(st.fixed_dictionaries({"id": st.text("ab]},\n", min_size=2).map("x{}".format)}), min_size=1)


@given(records=RECORDS, indent=st.sampled_from([None, 0, 2]), rows=st.integers(1, 4))
def test_a_json_list_reads_the_same_wherever_its_pieces_end(records, indent, rows):
    with mock.patch("analysis.tables.records.PIECE_ROWS", rows):
        table = parse_table(json.dumps(records, indent=indent).encode(), "t.json", ["id"])
    assert table.rows() == [(record["id"], row) for row, record in enumerate(records, 1)]
