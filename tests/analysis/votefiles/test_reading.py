import polars as pl
import pytest

from analysis import InputError, read_votes, summarise
from tests.support.votes import tournament

VOTES = tournament(80, ["007", "7", "NA", "1.0"])
HEADER = "rater,prompt,left,right,choice\n"
ARENA = {"rater": "judge", "prompt": "question_id", "left": "model_a", "right": "model_b", "choice": "winner"}


def by_name(votes):
    return votes.with_columns(
        choice=pl.when(choice="left").then("left").when(choice="right").then("right").otherwise("choice")
    )


def arena(votes):
    words = {"left": "model_a", "right": "model_b", "both_bad": "tie (bothbad)"}
    return votes.with_columns(pl.col("choice").replace(words), turn=1).rename(ARENA)


def untidy(path):
    table = VOTES.with_columns(pl.col("choice").str.to_uppercase().str.replace("_", " "), left=" " + pl.col("left"))
    text = table.rename(str.title).write_csv(separator=";", line_terminator="\r\n")
    path.write_text(f"My study\r\n\r\n{text}\r\n;;;;;\r\n", encoding="utf-16")


FILES = {
    "plain.csv": VOTES.write_csv,
    "untidy.csv": untidy,
    "book.xlsx": VOTES.write_excel,
    "votes.jsonl": VOTES.write_ndjson,
    "votes.parquet": VOTES.write_parquet,
    "arena.jsonl": arena(VOTES).write_ndjson,
    "arena.json": arena(VOTES).write_json,
    "winners.csv": by_name(VOTES).write_csv,
}


@pytest.fixture
def read(tmp_path):
    def read(text, choices=None, **columns):
        (tmp_path / "votes.csv").write_text(text)
        return read_votes(tmp_path / "votes.csv", columns, choices)

    return read


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_the_votes_gives_the_same_summary(name, tmp_path):
    FILES[name](tmp_path / name)
    assert summarise(read_votes(tmp_path / name).votes) == summarise(VOTES)


def test_mapped_columns_outrank_those_with_our_names_and_guesses_are_told(read):
    file = read("Who,rater,x,y,winner\nann,junk,a,b,left\n", rater="WHO", left="x", right="y")
    assert file.votes.rows(named=True) == [{"rater": "ann", "left": "a", "right": "b", "choice": "left"}]
    assert file.notes == ["Read “winner” as choice."]


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("left,right,winner\nx,y,A\nx,y,b\n", ["left", "right"]),
        ("left,right,winner\nB,A,A\nA,B,A\nA,B,draw\n", ["right", "left", "tie"]),
        ("left,right,winner\n2,1,1\n1,2,1\n", ["right", "left"]),
        ("left,right,choice\nright,left,left\ntie,left,tie\n", ["left", "tie"]),
        ("model_a,model_b,winner\nmodel_b,model_a,model_a\n", ["left"]),
        ("left,right,winner\nmodel_b,model_a,model_a\n", ["right"]),
    ],
)
def test_methods_named_like_choices(read, text, choices):
    assert read(text).votes["choice"].to_list() == choices


@pytest.mark.parametrize(
    "words",
    [
        "leftvote rightvote tievote bothbad_vote",
        "model_a model_b tie tie(all\xa0bad)",
        "Model-A ModelB both_good Both_Bad",
    ],
)
def test_the_arenas_words(read, words):
    text = "left_model,right_model,vote_type\n" + "".join(f"x,y,{word}\n" for word in words.split(" "))
    assert read(text).votes["choice"].to_list() == ["left", "right", "tie", "both_bad"]


def test_a_files_own_words_are_given_meanings_and_what_is_left_out_is_counted(read):
    text = "WorkerId,Input.left,Input.right,Answer.choice\nw,1,y,1\nv,1,y,0.0\nw,1,y,\nw,,,Invalid\nw,1,y,tie\n"
    file = read(text, {"1": "left", "0": "Right", "invalid": "skip"})
    assert file.votes.select("rater", "choice").rows() == [("w", "left"), ("v", "right"), ("w", "tie")]
    assert file.notes[1] == "Left out: 2 rows, 1 with a blank choice and 1 with one to skip."
    with pytest.raises(InputError, match="“1” cannot mean “first”"):
        read(text, {"1": "first"})


def test_one_refusal_lists_every_unknown_word_with_its_count(read):
    with pytest.raises(InputError) as refusal:
        read("left,right,choice\n" + "".join(f"x,y,{word}\n" for word in ["odd", "left", "n/a", "odd", "?", "n/a"]))
    for part in ("row 2: “odd”", "(2 rows)", "“n/a” (2 rows, from row 4)", "“?” (1 row, from row 6)", "--choices"):
        assert part in str(refusal.value)


def test_criteria_are_read_whatever_their_letter_case(read):
    votes = read("left,right,choice,Criterion\nx,y,left,Fit\nx,y,right,looks\nx,y,left,fit \n").votes
    assert [(each.criterion, each.wins) for each in summarise(votes).comparisons] == [("Fit", 2), ("looks", 0)]


def test_names_that_look_alike_are_one_method(read):
    votes = read("left,right,winner\nsd 1.4,caf\u00e9,cafe\u0301\nsd\u00a01.4,cafe\u0301,SD  1.4\n").votes
    assert votes.rows() == [("sd 1.4", "caf\u00e9", "right"), ("sd 1.4", "caf\u00e9", "left")]


def test_an_export_says_who_is_excluded_which_method_is_a_and_which_intervals_to_use(read):
    file = read(
        "left,right,choice,excluded,comparison_a,live,simulated\nSD,sd,left,FALSE,sd,true,1\nsd,SD,left,True,sd,true,1\n"
    )
    assert (file.comparisons, file.live, file.simulated) == ([("sd", "SD")], True, True)
    assert file.votes["excluded"].to_list() == [False, True]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (
            f"Title\n{HEADER}r,p,a,b,left\n\nr,p,x,y,maybe\n",
            {},
            "row 5: “maybe” in the column “choice” is not a choice",
        ),
        (f"{HEADER}r,p,x,y,1\n", {}, "row 2: “1”"),
        (f"{HEADER}r,p,x,y,x\nr,p,y,z,x\n", {}, "row 3: “x”"),
        (f"{HEADER}r,p,x,y, \n", {}, "every choice is blank"),
        ("HITId,WorkerId,Answer.q1,Answer.q2\nh,w,A,B\n", {}, "one vote to a row is needed"),
        ("Respondent,Q1,Q2,Q3\nw,A,B,A\n", {"rater": "respondent", "choice": "pick"}, "one vote to a row"),
        ("model_1,model_2,answer_1,answer_2,winner\nx,y,hi,ho,x\n", {}, "--columns left=NAME"),
        ("left,right,choice,planned_votes\na,b,left,1.000\n", {}, "row 2: “planned_votes” must be a whole number"),
        (f"{HEADER}r,p,x,,left\n", {}, "row 2: the column “right” is empty"),
        (f"{HEADER}r,p,sdxl,y,left\nr,p,SDXL,y,left\n", {}, "row 3: .* differ only in letter case"),
        (f"{HEADER}r,p,tie,y,y\nr,p,tie,y,tie\n", {}, "“tie” could be a method or a choice"),
        (HEADER, {}, "holds no votes"),
        ("rater,left,right,pick\nr,a,b,left\n", {}, "Its columns are rater, left, right, pick.*--columns choice=NAME"),
        (f"{HEADER}r,p,a,b,left\n", {"rater": "worker"}, "no column called “worker”"),
        (f"{HEADER}r,p,a,b,left\n", {"voter": "rater"}, "“voter” is not a column of a vote file"),
        (f"{HEADER}r,p,a,b,left\n", {"left": "left", "right": "left"}, "only one of ours"),
        ("left,right,choice,excluded\na,b,left,perhaps\n", {}, "row 2: “excluded” must be true or false"),
        ("left,right,choice,comparison_a\na,b,left,a\na,b,left,b\n", {}, "row 3: comparison_a"),
    ],
)
def test_a_mistake_is_named_with_its_row(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, **columns)
