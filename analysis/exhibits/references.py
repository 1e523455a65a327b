"""The works that a methods paragraph cites, as plain text and as BibTeX."""

from collections.abc import Iterable
from dataclasses import dataclass

from analysis.exhibits.markup import escape_latex
from analysis.wording import listed


@dataclass(frozen=True)
class Article:
    """`authors` are as BibTeX takes them: surname first, and joined by “and”."""

    authors: str
    year: int
    title: str
    journal: str
    volume: int
    number: int
    pages: str

    @property
    def surnames(self) -> list[str]:
        return [author.partition(",")[0] for author in self.authors.split(" and ")]

    @property
    def key(self) -> str:
        """With a prefix, so that it cannot clash with an entry of the author's own."""
        return f"diptych:{''.join(filter(str.isalpha, self.surnames[0])).lower()}{self.year}"

    @property
    def in_text(self) -> str:
        return f"{listed(self.surnames)} {self.year}"

    @property
    def bibtex(self) -> str:
        fields = {
            "author": self.authors,
            "title": self.title,
            "journal": escape_latex(self.journal),
            **{name: getattr(self, name) for name in ("volume", "number", "pages", "year")},
        }
        return "\n".join(
            [f"@article{{{self.key},", *(f"  {name} = {{{value}}}," for name, value in fields.items()), "}"]
        )


WILSON = Article(
    "Wilson, Edwin B.", 1927, "Probable inference, the law of succession, and statistical inference",
    "Journal of the American Statistical Association", 22, 158, "209--212",
)  # fmt: skip
CLUSTERING = Article(
    "Cameron, A. Colin and Gelbach, Jonah B. and Miller, Douglas L.", 2011, "Robust inference with multiway clustering",
    "Journal of Business & Economic Statistics", 29, 2, "238--249",
)  # fmt: skip
CR2 = Article(
    "Bell, Robert M. and McCaffrey, Daniel F.", 2002,
    "Bias reduction in standard errors for linear regression with multi-stage samples",
    "Survey Methodology", 28, 2, "169--181",
)  # fmt: skip
HOLM = Article(
    "Holm, Sture", 1979, "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics", 6, 2, "65--70",
)  # fmt: skip
MIXTURE = Article(
    "Robbins, Herbert", 1970, "Statistical methods related to the law of the iterated logarithm",
    "The Annals of Mathematical Statistics", 41, 5, "1397--1409",
)  # fmt: skip
PLANNED = Article(
    "O'Brien, Peter C. and Fleming, Thomas R.", 1979, "A multiple testing procedure for clinical trials",
    "Biometrics", 35, 3, "549--556",
)  # fmt: skip
KRIPPENDORFF = Article(
    "Hayes, Andrew F. and Krippendorff, Klaus", 2007,
    "Answering the call for a standard reliability measure for coding data",
    "Communication Methods and Measures", 1, 1, "77--89",
)  # fmt: skip


Part = str | tuple[Article, ...]


@dataclass(frozen=True)
class Paragraph:
    """Text with citations. Each is a tuple of articles, which stands between the text before it and after it."""

    parts: list[Part]

    @property
    def text(self) -> str:
        return _joined(
            part if isinstance(part, str) else f"({'; '.join(each.in_text for each in part)})" for part in self.parts
        )

    @property
    def latex(self) -> str:
        body = _joined(
            escape_latex(part) if isinstance(part, str) else rf"\citep{{{','.join(each.key for each in part)}}}"
            for part in self.parts
        )
        lines = [
            r"% Add references.bib to \bibliography. This works with natbib and without it.",
            rf"{{\providecommand{{\citep}}{{\cite}}{body}}}",
        ]
        return "\n".join(lines)

    @property
    def bibtex(self) -> str:
        cited = dict.fromkeys(each for part in self.parts if not isinstance(part, str) for each in part)
        return "\n\n".join(each.bibtex for each in cited)


def _joined(parts: Iterable[str]) -> str:
    spaced = (part if part == "." or part.startswith(", ") else f" {part}" for part in parts)
    return " ".join("".join(spaced).split())
