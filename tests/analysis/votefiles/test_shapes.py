"""Files of graded votes, ratings, rankings and picks."""

import polars as pl
import pytest

from analysis import InputError, read_votes, summarise
from tests.support.answers import graded, picks, rankings, ratings


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.csv").write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return read_votes([tmp_path / f"{number}.csv" for number in range(len(texts))], **options)

    return read


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_every_shape_in_one_file_reads_as_the_table_itself(tmp_path, suffix):
    parts = {"g": graded(methods="abc"), "r": rankings(), "p": picks(), "s": ratings()}
    named = (
        part.cast({"rater": str, "prompt": str}).with_columns(criterion=pl.lit(name)) for name, part in parts.items()
    )
    table, path = pl.concat(named, how="diagonal"), tmp_path / f"votes.{suffix}"
    {"csv": table.write_csv, "jsonl": table.write_ndjson, "parquet": table.write_parquet}[suffix](path)
    file = read_votes(path)
    assert summarise(file.answers).to_dict() == summarise(table).to_dict() and file.notes == []


def test_ratings_are_read_as_forms_and_spreadsheets_write_them(read):
    cells = ["4", "4.0", "4 - Good", "5 (Excellent)", "3,5", " ２ ", "2E+00", "Poor", "N/A", "", "?"]
    text = "Worker;Caption;Model;Score / " + " / ".join(f"w;p;m;{cell}" for cell in cells)
    file = read(text, choices={"poor": "1", "?": "skip"})
    assert file.votes["rating"].to_list() == [4, 4, 4, 5, 3.5, 2, 2, 1]
    assert "“score” as rating" in file.notes[0] and "3 rows, 2 with a blank rating and 1 with one" in file.notes[1]


def test_places_and_ticks_are_read_as_people_write_them(read):
    ranked = read("rater,prompt,method,rank,score / r,p,a,1st,0.9 / r,p,b,#2,0.1 / r,p,c,3.,0.5")
    assert ranked.votes["rank"].to_list() == [1, 2, 3] and "rating" not in ranked.votes
    picked = read("rater,prompt,method,best / r,p,a, / r,p,b,X / r,p,c, / r,q,a, / r,q,b, / r,q,c,")
    assert "3 rows with a blank pick" in picked.notes[1]
    assert [(each.method, each.share) for each in summarise(picked.answers).picks] == [("b", 1), ("a", 0), ("c", 0)]


def test_columns_that_only_share_a_name_with_ours_leave_a_file_of_votes_as_it_was(read):
    file = read("left,right,choice,model,score,baseline,trial / a,b,left,gpt,high,b,7 / a,b,right,gpt,low,b,7")
    assert file.votes.columns == ["left", "right", "choice"] and (file.baseline, file.notes) == (None, [])


def test_an_export_turns_its_pairs_as_its_study_does(read):
    head = "rater,prompt,trial,method,method_order,baseline,votes_per_pair,"
    rows = [
        f"r,p,{trial},{method},{'zyxw'.index(method)},z,3,{at + 1}"
        for trial in ("zyx", "zyw")
        for at, method in enumerate(trial)
    ]
    file = read(" / ".join([head + "rank", *rows]))
    assert file.comparisons == [("w", "z"), ("x", "z"), ("y", "w"), ("y", "x"), ("y", "z")]
    assert (file.baseline, file.majority) == ("z", True)


def test_votes_and_ratings_by_the_same_raters_are_not_taken_for_one_file_twice(read):
    votes, marks = (
        "rater,prompt,left,right,choice,criterion / r,p,a,b,left,x",
        "rater,prompt,method,rating,criterion / r,p,a,3,y",
    )
    assert [each.kind for each in summarise(read(votes, marks).answers).questions] == ["choice", "scale"]
    with pytest.raises(InputError, match=r"Every vote in 0\.csv is also in 1\.csv"):
        read(marks, f"{marks} / r,q,a,4,y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method,rating / a,4 / a,good", "row 3: “rating” must be a number, not “good”. Say what other words mean"),
        ("method,rating / a,3-4", "row 2: “rating” must be a number, not “3-4”"),
        ("method,rating / a,3 or 4", "row 2: “rating” must be a number"),
        ("method,rating / a,4 / ,2", "row 3: the column “method” is empty"),
        ("method,rating / a, / b,", "every rating is blank"),
        ("method,rating / SDXL,1 / sdxl,2", "row 3: the methods “sdxl” and “SDXL” differ only in letter case"),
        ("method,picked / a,maybe", "row 2: “picked” must be true or false"),
        ("rater,method,stars / r,a,1", "no column called “rating”.*--columns rating=NAME"),
        ("rater,prompt,method,rank / r,p,a,1 /  / r,p,b,2 / r,p,a,1", "0.csv, row 2 and 0.csv, row 5 both hold “a”"),
        ("left,right,choice,margin / a,b,tie,0 / a,b,left,2 / a,b,left,", "row 4: the margin of a graded vote is 1"),
        ("left,right,choice,margin / a,b,left,3", "row 2: the margin of a graded vote is 1"),
    ],
)
def test_a_mistake_is_named_with_its_row(read, text, message):
    with pytest.raises(InputError, match=message):
        summarise(read(text).answers)
