"""Several vote files read as one."""

import pytest

from analysis import InputError, read_votes, summarise

IDS = "rater,prompt_id,left,right,choice\nr,p1,x,y,left\nr,p2,x,y,left\n"
BARE_IDS = IDS.replace("prompt_id", "prompt")
TEXTS = "worker,prompt,model_a,model_b,winner\ns,a red  kite,y,x,model_a\ns,a blue cat,x,y,tie\n"
BOTH = "rater,prompt,prompt_text,left,right,choice\nt,p1,a red kite,x,y,left\nt,p2,a blue cat,x,y,left\n"
ANOTHER_POOL = "rater,prompt,prompt_id,left,right,choice\nu,a green dog,p1,x,y,left\n"


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(1, len(texts) + 1)]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return read_votes(paths, **options)

    return read


@pytest.mark.parametrize(
    ("texts", "votes", "prompts"),
    [((IDS, BOTH), 4, 2), ((TEXTS, BOTH), 4, 2), ((BARE_IDS, TEXTS, BOTH), 6, 2), ((BOTH, ANOTHER_POOL), 3, 3)],
)
def test_a_prompt_counts_once_whether_a_file_gives_its_id_or_its_text(read, texts, votes, prompts):
    summary = summarise(read(*texts).votes)
    assert (summary.votes, summary.prompts) == (votes, prompts)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ((IDS, TEXTS), "1.csv names prompts by id and 2.csv by their texts"),
        ((TEXTS, BARE_IDS), "2.csv names prompts by id and 1.csv by their texts"),
        ((IDS, BOTH, ANOTHER_POOL), "one id to different texts.*“p1”"),
        ((IDS + "r,p3,x,y,tie\n", IDS), "Every vote in 2.csv is also in 1.csv"),
        ((IDS, BOTH.replace(",x,", ",X,")), "2.csv, row 2: .* differ only in letter case"),
        ((IDS, "left,right,choice,simulated\nx,y,left,true\n"), "2.csv are simulated and those in 1.csv are not"),
    ],
)
def test_files_that_cannot_be_joined_are_refused(read, texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


def test_a_look_in_any_file_counts_and_one_studys_plan_does_not(read):
    export = "left,right,choice,comparison_a,live,planned_votes,excluded\nx,y,left,y,true,40,false\n"
    alone, joined = read(export), read(IDS, export)
    assert (alone.live, alone.planned_votes, joined.live, joined.planned_votes) == (True, 40, True, None)
    assert joined.comparisons == [("y", "x")] and summarise(joined.votes).votes == 3


def test_a_named_column_need_only_be_in_one_file(read):
    file = read(IDS, BOTH.replace("rater", "who"), columns={"rater": "who"})
    assert summarise(file.votes).raters == 2
