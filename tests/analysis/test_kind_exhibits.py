"""The tables and figures of graded votes, ratings, rankings, picks and checkpoints."""

import warnings

import numpy as np
import polars as pl
import pytest

from analysis import Question, examine, summarise
from analysis.exhibits import curves, drawing, figures, kind_figures, kind_tables, markup, tables
from tests.support.answers import graded, picks, rankings, ratings
from tests.support.latex import compile_latex
from tests.support.votes import with_counts

AWKWARD = ["A&E++", r"[x] $\bad{ 50% #1 ~^", "=1+1|*b*<i>", "W" * 60]
LABELS = ("50% & $wrong", "b", "c", "d", "Very " * 20)


@pytest.fixture(scope="module")
def findings():
    parts = {"g_#1": graded, "r": rankings, "p": picks, "s & t": ratings}
    table = pl.concat(
        (
            make(methods=AWKWARD).cast({"rater": str, "prompt": str}).with_columns(criterion=pl.lit(name))
            for name, make in parts.items()
        ),
        how="diagonal",
    ).with_columns(excluded=pl.col("rater") == "r1")
    return examine(table, majority=True, baseline=AWKWARD[3], questions=[Question("s & t", "scale", LABELS)])


def test_every_kinds_table_compiles_and_fits_the_page(findings, tmp_path):
    made = [table for table in kind_tables.all_tables(findings) if table.data.height] + [tables.raters(findings)]
    assert len(made) == 12
    body = "".join(markup.to_latex(table) + r"\clearpage" for table in made)
    assert "Overfull" not in compile_latex(tmp_path, body, "booktabs,graphicx")


def test_tables_hold_the_summarys_numbers(findings):
    summary = findings.summary
    best, first = summary.means[0], summary.comparisons[0]
    assert kind_tables.means(summary).rows[0][1:4] == [
        best.method,
        f"{best.mean:.2f}",
        "[{:.2f}, {:.2f}]".format(*best.ci),
    ]
    assert kind_tables.grades(summary).rows[0][3:8] == [f"{each.share:.1%}" for each in first.grades]
    assert kind_tables.majority(summary).rows[0][3:6:2] == [
        f"{first.overall_win_rate:.1%}",
        f"{first.majority.rate:.1%}",
    ]
    side_by_side = kind_tables.by_criterion(summary)
    assert [column.header for column in side_by_side.columns] == ["A", "B", "g_#1", "r", "p"]
    assert side_by_side.rows[0][2].startswith(f"{100 * first.overall_win_rate:.1f} [")


def test_every_kinds_figure_is_drawn_with_nothing_cut_off(findings):
    image = np.zeros((8, 8, 3), np.uint8)
    example = figures.Example("a kite", tuple("abcdef"), (image,) * 6, ("rank 1.5",) * 6, image)
    with drawing.styled(), warnings.catch_warnings():
        warnings.simplefilter("error")
        drawn = dict(figures.all_figures(findings, [example]))
        for name in (
            "grades",
            "ratings-1-s-t",
            "differences-1-s-t",
            "checkpoints-1-s-t",
            "mean-ranks-3-r",
            "picks-4-p",
        ):
            figure = drawn[name].figure
            figure.draw_without_rendering()
            box = figure.get_tightbbox()
            assert box.x0 > -0.01 and box.x1 < drawing.COLUMN + 0.01 and box.y0 > -0.01, name
        assert [len(cell.axes) for cell in drawn["examples"].figure.subfigs] == [7]
        bars = drawn["ratings-1-s-t"].figure.axes[0].patches
    best = findings.summary.means[0]
    assert [bar.get_width() for bar in bars[:5]] == pytest.approx(np.divide(best.counts, best.ratings))


def test_ratings_without_labels_are_drawn_as_means_alone():
    summary = summarise(ratings().drop("rating_max").with_columns(pl.col("rating") * 17.5))
    (axes,) = kind_figures.ratings(summary).figure.axes
    assert list(axes.lines[-1].get_xdata()) == [each.mean for each in summary.means]


def test_the_curve_names_the_last_of_many_checkpoints_and_needs_a_baseline():
    votes = with_counts([(f"step-{step}", "base", 20 + step, 60 - step) for step in range(40)])
    summary = summarise(votes, comparisons=[(f"step-{step}", "base") for step in range(40)], baseline="base")
    (axes,) = curves.checkpoints(summary).figure.axes
    assert list(axes.lines[-1].get_ydata()) == [(20 + step) / 80 for step in range(40)]
    assert len(axes.get_xticks()) <= curves.MOST_NAMED and axes.get_xticklabels()[-1].get_text() == "step-39"
    assert "<svg" in curves.curve_svg(summary) and curves.curve_svg(summarise(votes)) is None
