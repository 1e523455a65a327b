"""Statistics and figures for pairwise votes: tables in and out, with no Django and no torch.

Names are imported on first use, so that importing the package costs a command or a web worker nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from analysis.errors import InputError
    from analysis.ranking import rank
    from analysis.summary import Summary, decided, summarise

__all__ = ["InputError", "Summary", "decided", "rank", "summarise"]

_HOMES = {
    "InputError": "errors",
    "Summary": "summary",
    "decided": "summary",
    "rank": "ranking",
    "summarise": "summary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
