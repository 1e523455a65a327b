"""Messages that the actions also give to the command line, without the advice that only helps there."""

import re

_FLAG = r"(?<![\w“-])--[a-z][a-z-]+"
_COMMAND = r"`diptych [^`]*`"
_INSTALLING = r"pip install"
FOR_THE_HOST = "Whoever runs this site can install it."


def for_console(message: str) -> str:
    return "\n".join(_line(line) for line in message.splitlines())


def _line(line: str) -> str:
    """The first sentence names the cause, so it always stays."""
    line = re.sub(rf" \({_FLAG}[^)]*\)", "", line)
    cause, *advice = re.split(r"(?<=[.?]) (?=[A-Z`])", line)
    kept = [sentence for sentence in advice if not re.search(f"{_FLAG}|{_COMMAND}|{_INSTALLING}", sentence)]
    if any(_INSTALLING in sentence for sentence in advice):
        kept.append(FOR_THE_HOST)
    return " ".join([re.sub(_COMMAND, "the command line", cause), *kept])
