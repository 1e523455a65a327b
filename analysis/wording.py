"""Numbers and names as they read in a sentence or a table."""

MISSING = "–"
SIMULATED = "Simulated votes."


def listed(names: list[str], most: int = 4) -> str:
    """Names as a phrase, cut short where there are many."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def sentences(*parts: str) -> str:
    """Those that are not empty, one after another."""
    return " ".join(filter(None, parts))


def versus(a: str, b: str, criterion: str | None = None) -> str:
    return f"{a} vs {b} ({criterion})" if criterion else f"{a} vs {b}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: dict[str, int]) -> str:
    """As in “3 failed, 1 blank”."""
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def decimal(value: float | None, digits: int = 2, sign: str = "") -> str:
    return MISSING if value is None else f"{value:{sign}z.{digits}f}".replace("-", "−")


def percent(value: float | None, digits: int = 1, sign: str = "") -> str:
    return MISSING if value is None else f"{decimal(100 * value, digits, sign)}%"


def span(limits: tuple[float, float] | list[float] | None, digits: int = 1, scale: float = 1) -> str:
    return MISSING if limits is None else f"[{', '.join(decimal(scale * limit, digits) for limit in limits)}]"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else decimal(value, 3)


def holm_over(family: int) -> str:
    return f"The p-values are adjusted by Holm's method over {family:,} comparisons." if family > 1 else ""


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def interval_name(alpha: float, live: bool) -> str:
    return f"{level(alpha)} intervals" + (" that stay valid under repeated looks" if live else "")
