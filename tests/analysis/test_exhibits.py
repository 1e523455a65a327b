"""Tables and figures, with names that trouble LaTeX, Markdown, spreadsheets and Matplotlib."""

import re
import warnings
from html import unescape
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from analysis import examine, summarise, write_exhibits
from analysis.exhibits import drawing, figures, fonts, markup, tables
from tests.conftest import lacking
from tests.support.latex import compile_latex
from tests.support.votes import PUBLISHED, rows, tournament, with_counts

AWKWARD = ["A&E++", "sd_1.4", r"[x] $\bad{ 50% #1 ~^", "=1+1|*b*<i>--λ猫Ж", "W" * 60]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exhibits")
    votes = tournament(900, AWKWARD, raters=50).with_columns(excluded=pl.col("rater") < 5)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return folder, write_exhibits(examine(votes, identical={("A&E++", "sd_1.4"): (3, 15)}), folder, stamp="Mind.")


def test_the_latex_compiles_and_fits_the_page(written):
    folder, exhibits = written
    body = "".join(rf"\input{{tables/{name}}}" for name in exhibits.tables)
    assert len(exhibits.tables) == 6
    compile_latex(folder, body, "booktabs")
    body += "".join(rf"\input{{figures/{name}}}" for name in exhibits.figures)
    assert "Overfull" not in compile_latex(folder, body, "booktabs,graphicx")


def test_every_letter_and_symbol_is_safe_in_latex(tmp_path):
    characters = "".join(map(chr, [*range(0x3000), 0x732B, 0xFB01, 0x1D400, 0x1F600]))
    pieces = (markup.escape_latex(characters[start : start + 20]) for start in range(0, len(characters), 20))
    compile_latex(tmp_path, "\n\n".join(pieces), "booktabs")


def test_names_stay_text_in_markdown_and_csv(written):
    folder, _ = written
    html = MarkdownIt().enable("table").render((folder / "tables/ranking.md").read_text())
    assert all(f">{name}</td>" in unescape(html) for name in AWKWARD) and "<i>" not in html
    methods = pl.read_csv(folder / "tables/ranking.csv")["method"]
    assert set(methods) == {f"'{name}" if name.startswith("=") else name for name in AWKWARD}


def test_figures_are_one_column_wide_with_fonts_that_publishers_accept(written):
    folder, exhibits = written
    assert list(exhibits.figures) == ["preferences", "ranking", "win-matrix", "categories"]
    for name, caption in exhibits.figures.items():
        assert Image.open(folder / f"figures/{name}.png").width == 990
        assert b"/Type3" not in (folder / f"figures/{name}.pdf").read_bytes()
        assert caption.startswith("Mind.") and "Mind." in (folder / f"figures/{name}.svg").read_text()


def test_the_table_and_the_bars_show_wins_ties_and_losses_beside_the_overall_rate():
    votes = pl.concat([with_counts([("a", "b", 300, 100)]), rows(*(f"r1 p{n} a b tie" for n in range(100)))])
    summary = summarise(votes, identical={("a", "b"): (40, 100)})
    table = tables.comparisons(summary)
    cells = dict(zip([column.header for column in table.columns], table.rows[0], strict=True))
    names = ("Win", "Tie", "Same", "Loss", "Rate", "Gain", "Raters", "Votes")
    assert [cells[name] for name in names] == ["36.0", "12.0", "40.0", "12.0", "62.0%", "+63.2%", "68", "500"]
    assert "Holm" not in table.caption
    with drawing.styled():
        (axes,) = figures.preferences(summary)[0].axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([0.36, 0.12, 0.4, 0.12])
    assert axes.collections[0].get_segments()[0][:, 0] == pytest.approx(summary.comparisons[0].overall_ci)


def test_the_matrix_gives_the_rows_rate_against_the_column():
    with drawing.styled():
        (axes,) = figures.win_matrix(summarise(with_counts(PUBLISHED[7:])))[0].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["RewardSelect 2.1", "TIFASelect 2.1", "A&E++ 2.1"]
    assert np.round(100 * axes.collections[0].get_array()).tolist() == [[None, 59, 65], [41, None, 55], [35, 45, None]]


def test_a_long_table_says_that_it_is_cut_and_its_csv_is_whole(tmp_path):
    markup.save(tables.comparisons(summarise(with_counts([("a", str(n), 1, 0) for n in range(450)]))), tmp_path)
    assert pl.read_csv(tmp_path / "comparisons.csv").height == 450
    assert "first 400 of 450 rows" in (tmp_path / "comparisons.md").read_text()


def test_ties_alone_are_even(tmp_path):
    (row,) = write_exhibits(examine(rows("r p a b tie")), tmp_path).tables["comparisons"].rows
    assert row[2:6] == ["0.0", "100.0", "0.0", "50.0%"]


@pytest.mark.parametrize(("comparisons", "kind"), [(PUBLISHED[:1], "table"), (PUBLISHED, "table*")])
def test_a_table_takes_one_column_where_it_fits_without_much_scaling(comparisons, kind, tmp_path):
    latex = markup.to_latex(tables.comparisons(summarise(with_counts(comparisons))))
    assert rf"\begin{{{kind}}}" in latex and "TIFASelect 1.4" in latex
    log = compile_latex(tmp_path, latex, "booktabs")  # Without graphicx nothing is scaled.
    assert all(float(points) < 30 for points in re.findall(r"Overfull .hbox \(([\d.]+)pt", log))


def test_a_method_keeps_its_colour_on_either_side():
    with drawing.styled():
        (axes,) = figures.preferences(summarise(with_counts(PUBLISHED[7:])))[0].axes
    sides = ["Reward", "A&E", "Reward", "TIFA", "TIFA", "A&E"]
    coloured = set(zip(sides, (bar.get_facecolor() for bar in axes.patches), strict=True))
    assert len(coloured) == len({colour for _, colour in coloured}) == 3


def test_a_crowded_figure_says_in_itself_and_in_its_caption_what_it_leaves_out(tmp_path):
    write_exhibits(examine(with_counts([(*pair, 3, 2) for pair in combinations("abcdefghi", 2)])), tmp_path)
    for kind in ("svg", "tex"):
        assert "20 of the 36 comparisons" in (tmp_path / f"figures/preferences.{kind}").read_text()


def test_each_criterion_has_its_rows_and_its_figures(tmp_path):
    votes = tournament(methods="ab").drop("category")
    criterion = pl.Series(["../Fit", "fit?"] * 300)
    exhibits = write_exhibits(examine(votes.with_columns(criterion=criterion, excluded=pl.col("rater") == 1)), tmp_path)
    assert list(exhibits.figures) == [
        *("preferences", "ranking-1-fit", "win-matrix-1-fit", "ranking-2-fit", "win-matrix-2-fit")
    ]
    for name in ("comparisons", "exclusions", "influence"):
        assert sorted(row[2] for row in exhibits.tables[name].rows) == ["../Fit", "fit?"]


def test_chinese_japanese_and_korean_are_drawn_with_a_font_of_the_systems(tmp_path):
    names = ["红色的猫", "ねこ", "고양이"]
    if fonts.families(names) == [fonts.OWN]:
        lacking("no font for Chinese, Japanese and Korean is installed")
    with drawing.styled(names), warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each glyph that it lacks.
        drawing.save(figures.preferences(summarise(tournament(methods=names))).figure, tmp_path / "figure", "")
    assert b"/Type3" not in (tmp_path / "figure.pdf").read_bytes()
    assert fonts.families(["plain", "λ Ж"]) == [fonts.OWN]


@pytest.mark.parametrize("shape", [(64, 64), (200, 40)])
def test_the_examples_fit_half_a_columns_height(shape):
    image = np.zeros((*shape, 3), np.uint8)
    with drawing.styled():
        figure = figures.example_pairs(
            [figures.Example("long " * 99, ("a", "b"), (image, image), ("2 votes", "1 vote"))] * 4
        ).figure
    assert figure.get_figheight() < 3.7 and len(figure.axes) == 8


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "analysis.md").read_text()
    monkeypatch.chdir(tmp_path)
    with_counts([("ours", "theirs", 30, 10)]).write_csv("votes.csv")
    exec(manual.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.startswith("ours theirs 0.75")
    assert Path("paper/figures/preferences.pdf").exists()
