"""Compiling a paper."""

import shutil
import subprocess

from tests.conftest import lacking


def compile_latex(folder, body, packages):
    """Returns the last run's log. A paper with a bibliography takes BibTeX and two more runs."""
    if not shutil.which("pdflatex"):
        lacking("pdflatex is not installed")
    preamble = rf"\documentclass[twocolumn]{{article}}\usepackage{{{packages}}}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}Text. {body}\end{{document}}")
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    for command in [latex, ["bibtex", "paper"], latex, latex] if r"\bibliography{" in body else [latex]:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout
