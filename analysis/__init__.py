"""Statistics and figures for human judgements: tables in and out, with no Django and no torch.

Names are imported on first use, so that importing the package costs a command or a web worker nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.answers import Question as Question
    from analysis.correlations import rating_correlations as rating_correlations
    from analysis.correlations import vote_correlations as vote_correlations
    from analysis.curves import curve as curve
    from analysis.errors import InputError as InputError
    from analysis.exhibits import write_exhibits as write_exhibits
    from analysis.findings import Findings as Findings
    from analysis.findings import examine as examine
    from analysis.planning import Design as Design
    from analysis.planning import plan as plan
    from analysis.ranking import rank as rank
    from analysis.raters import agreement as agreement
    from analysis.raters import agreements as agreements
    from analysis.raters import describe_raters as describe_raters
    from analysis.raters import influence as influence
    from analysis.raters import rating_influence as rating_influence
    from analysis.scorefiles import read_scores as read_scores
    from analysis.scores import best_of_n as best_of_n
    from analysis.scores import score_means as score_means
    from analysis.scores import scorer_agreement as scorer_agreement
    from analysis.simulation import Population as Population
    from analysis.summary import Summary as Summary
    from analysis.summary import decided as decided
    from analysis.summary import summarise as summarise
    from analysis.votefiles import read_votes as read_votes

_NAMES = {
    "answers": ["Question"],
    "correlations": ["rating_correlations", "vote_correlations"],
    "curves": ["curve"],
    "errors": ["InputError"],
    "exhibits": ["write_exhibits"],
    "findings": ["Findings", "examine"],
    "planning": ["Design", "plan"],
    "ranking": ["rank"],
    "raters": ["agreement", "agreements", "describe_raters", "influence", "rating_influence"],
    "scorefiles": ["read_scores"],
    "scores": ["best_of_n", "score_means", "scorer_agreement"],
    "simulation": ["Population"],
    "summary": ["Summary", "decided", "summarise"],
    "votefiles": ["read_votes"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
