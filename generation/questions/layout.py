"""What a language model is asked, and how its reply is read. The layout of a reply is that of TIFA's own writer."""

import re

from generation.contract import JSON, GenerationError

THINGS = ("object", "human", "animal", "food", "location")
TYPES = (*THINGS, "activity", "attribute", "counting", "color", "material", "spatial", "shape", "other")
# TIFA reports people and animals as one type.
SYNONYMS = {"human": "animal/human", "animal": "animal/human", "animal/human": "animal/human", "colour": "color"}

INSTRUCTIONS = (
    "Write multiple-choice questions that check whether a picture matches its description. Go through everything that "
    f"the description states. Give each element one of these types: {', '.join(TYPES)}. Ask one or two questions about "
    "each element, which the description alone can answer. Follow the layout of the examples and add nothing else."
)
EXAMPLES = {
    "Two brown goats standing on a wooden bridge.": """\
About goats (animal):
Q: are there goats?
Choices: yes, no
A: yes
Q: which animals are on the bridge?
Choices: cows, goats, dogs, horses
A: goats
About bridge (location):
Q: is there a bridge?
Choices: yes, no
A: yes
About standing (activity):
Q: are the goats standing?
Choices: yes, no
A: yes
About two (counting):
Q: how many goats are there?
Choices: 1, 2, 3, 4
A: 2
About brown (color):
Q: what color are the goats?
Choices: white, black, brown, gray
A: brown
About wooden (material):
Q: what is the bridge made of?
Choices: stone, steel, rope, wood
A: wood""",
    "A tired nurse with a round cake to the left of a lamp.": """\
About nurse (human):
Q: is there a nurse?
Choices: yes, no
A: yes
About cake (food):
Q: what food is there?
Choices: cake, soup, bread, salad
A: cake
About lamp (object):
Q: is there a lamp?
Choices: yes, no
A: yes
About tired (attribute):
Q: is the nurse tired?
Choices: yes, no
A: yes
About round (shape):
Q: what shape is the cake?
Choices: square, round, triangular, oval
A: round
About left of (spatial):
Q: is the cake to the left or to the right of the lamp?
Choices: left, right
A: left""",
}
LEAD = "Description:"

# Labels, not lines, divide a reply: T5 models cannot write a line break, and chat models add Markdown.
LABEL = re.compile(
    r"\bAbout (?P<element>[^\n():]{1,100}) \((?P<type>[^\n()]{1,30})\)(?::|(?=\s*(?:\n|Q:)))"
    r"|(?<!\S)(?P<field>Q|Question|Choices|A|Answer) ?\d*:",
    re.IGNORECASE,
)


def conversation(text: str) -> list[dict[str, str]]:
    """The request as a chat. Some chat templates refuse a system turn, so the first turn carries the instructions."""
    turns = []
    for description, reply in EXAMPLES.items():
        turns += [{"role": "user", "content": f"{LEAD} {description}"}, {"role": "assistant", "content": reply}]
    turns[0]["content"] = f"{INSTRUCTIONS}\n\n{turns[0]['content']}"
    return [*turns, {"role": "user", "content": f"{LEAD} {' '.join(text.split())}"}]


def document(text: str) -> str:
    """The request as a text to continue, for a model with no chat template."""
    return "".join(turn["content"] + ("\n" if turn["role"] == "user" else "\n\n") for turn in conversation(text))


def cut_short(model: str, tokens: int) -> GenerationError:
    """Half a reply would leave the end of the prompt unchecked, so it is refused."""
    return GenerationError(
        f'"{model}" had not finished after {tokens} tokens. Raise max_tokens, or name a more capable model.'
    )


def parse(reply: str) -> list[JSON]:
    """The well-formed questions in a reply, in lower case as TIFA's models answer."""
    reply = re.sub(r"[*`]", "", reply.rpartition("</think>")[2])
    reply = "".join(c if c.isprintable() or c == "\n" else " " for c in reply)
    # A model may repeat our description first. Past another one, it is inventing prompts of its own.
    reply = next((part for part in reply.split(LEAD) if LABEL.search(part)), "")
    labels = list(LABEL.finditer(reply))
    questions, about = [], None
    fields: dict[str, str] = {}
    for label, end in zip(labels, [*(label.start() for label in labels[1:]), len(reply)], strict=False):
        if label["element"]:
            about, fields = _about(label["element"], label["type"]), {}
            continue
        field, value = label["field"][0].lower(), reply[label.end() : end].strip().partition("\n")[0].strip().lower()
        fields = {"q": value} if field == "q" else fields | {field: value}
        question = _question(fields) if field == "a" and about else None
        if about and question:
            questions.append(about | question)
    return questions


def _about(element: str, kind: str) -> JSON | None:
    kind = kind.strip().lower()
    if kind not in TYPES and kind not in SYNONYMS:
        return None
    return {"element": element.strip(' "').lower(), "element_type": SYNONYMS.get(kind, kind)}


def _question(fields: dict[str, str]) -> JSON | None:
    # A comma between digits, as in 1,000, may be part of a choice or may divide two; "1,2,3" has no groups of three.
    parts = re.split(r"(?<!\d),|,(?!\d{3}\b)", fields.get("c", ""))
    choices = list(dict.fromkeys(filter(None, map(_bare, parts))))
    if not fields.get("q") or len(choices) < 2 or _bare(fields["a"]) not in choices:
        return None
    return {"question": fields["q"], "choices": choices, "answer": _bare(fields["a"])}


def _bare(text: str) -> str:
    return text.strip().rstrip(".").strip(' "')
