import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

from analysis import InputError, rating_correlations, read_scores, vote_correlations


def test_tifas_published_correlations_are_reproduced(real_data):
    images = json.loads((real_data / "tifa-human" / "human_annotations_with_scores.json").read_bytes())
    ratings, scores = [], []
    for name, image in images.items():
        which = {"prompt": image["text_id"], "method": name.removeprefix(image["text_id"])}
        ratings += [which | {"rating": rating} for rating in image["human_scores"]]
        scores += [which | {"scorer": one, "score": image[one]} for one in ("clipscore_vitb32", "tifa_mplug-large")]
    clip, tifa, raters = rating_correlations(pl.DataFrame(ratings), pl.DataFrame(scores)).to_dicts()
    found = [row[name] for row in (tifa, clip) for name in ("pearson", "kendall")]
    assert found == pytest.approx([0.5967, 0.4717, 0.3318, 0.2314], abs=5e-5)
    assert (raters["scorer"], raters["judged"]) == (None, 800)
    assert clip["pearson_high"] < tifa["pearson_low"] < tifa["pearson"] < raters["pearson"]


def simulated(prompts, seed):
    """Three votes on each pair of three methods, whose quality the scorer sees through noise."""
    rng, names = np.random.default_rng(seed), np.array(["a", "b", "c"])
    quality = rng.normal(size=(prompts, 3))
    prompt, pair = np.repeat(np.arange(prompts), 9), np.tile(np.arange(3), 3 * prompts)
    swapped = rng.random(len(pair)) < 0.5
    left, right = np.where(swapped, pair, (pair + 1) % 3), np.where(swapped, (pair + 1) % 3, pair)
    won = quality[prompt, left] - quality[prompt, right] > rng.logistic(size=len(pair))
    votes = {"prompt": prompt, "left": names[left], "right": names[right], "choice": np.where(won, "left", "right")}
    scores = {"prompt": np.repeat(np.arange(prompts), 3), "method": np.tile(names, prompts)}
    scores["score"] = (quality + rng.normal(size=quality.shape)).ravel()
    return pl.DataFrame(votes), pl.DataFrame(scores).with_columns(scorer=pl.lit("noisy"))


def test_the_measures_are_those_of_plain_arithmetic():
    votes, scores = simulated(20, 0)
    score, margin = {(p, m): value for p, m, value, _ in scores.rows()}, {}
    for prompt, left, right, choice in votes.rows():
        for pair in ((left, right), (right, left)):
            winner = left if choice == "left" else right
            margin[prompt, *pair] = margin.get((prompt, *pair), 0) + (1 if winner == pair[0] else -1)
    x, y = np.array([(score[p, a] - score[p, b], lead) for (p, a, b), lead in margin.items()]).T
    expected = [np.mean(x * y > 0), *(test(x, y)[0] for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau))]
    for table, lower in ((scores, ()), (scores.with_columns(-pl.col("score")), ["noisy"])):
        found = vote_correlations(votes, table, lower).select("agreement", "pearson", "spearman", "kendall")
        assert found.row(0) == pytest.approx(expected)


def test_raters_who_never_disagree_are_a_ceiling_of_one_and_single_votes_give_none():
    votes, scores = simulated(12, 1)
    once = votes.filter(pl.int_range(pl.len()) % 9 < 3)
    assert vote_correlations(once, scores)["scorer"].to_list() == ["noisy"]
    raters = vote_correlations(pl.concat([once, once]), scores).row(1, named=True)
    assert (raters["agreement"], raters["kendall"], raters["kendall_low"]) == (1, pytest.approx(1), None)


@pytest.mark.parametrize(
    "text",
    [
        "prompt,method,HPS\np1,a,0.5\np1,b,-1\np2,a,\n",
        "My scores\n\nID;Model;seed;hps;note\np1;a;3;0,5;fine\n\np1; b ;4;−1;\np2;a;5;NaN;x\n",
        "prompt,method,scorer,score\np1,a,HPS,0.5\np1,b,hps,-1\np1,b,hps,-1\n",
        "method\tprompt\tscore\na\tp1\t5e-1\nb\tp1\t-1\n",
    ],
)
def test_a_file_of_scores_reads_the_same_however_it_is_saved(tmp_path, text):
    (tmp_path / "hps.csv").write_text(text, encoding="utf-8")
    assert read_scores(tmp_path / "hps.csv").drop("row").rows() == [("p1", "a", "hps", 0.5), ("p1", "b", "hps", -1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prompt,hps\np1,1\n", "needs the columns"),
        ("prompt,method,hps\np1,a,1\np1,b,2\np2,a,oops\n", "Row 4 .* “oops” for hps"),
        ("prompt,method,hps\np1,a,1\np1,a,2\n", "Row 3 .* a second score"),
        ("prompt,method,hps\np1,,1\n", "Row 2 .* without its"),
        ("prompt,method,hps\np1,a,inf\n", "not a finite number"),
        ("prompt,method,note\np1,a,fine\n", "no column of numbers"),
    ],
)
def test_a_faulty_file_of_scores_is_refused(tmp_path, text, message):
    (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_scores(tmp_path / "scores.csv")
