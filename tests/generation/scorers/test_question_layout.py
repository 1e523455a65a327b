import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from generation.questions.layout import EXAMPLES, parse

REPLY = """About cat (animal):
Q: is there a cat?
Choices: yes, no
A: yes
About two (counting):
Q: how many cats are there?
Choices: 1, 2, 1,000
A: 2"""
QUESTIONS = [
    {
        "element": "cat",
        "element_type": "animal/human",
        "question": "is there a cat?",
        "choices": ["yes", "no"],
        "answer": "yes",
    },
    {
        "element": "two",
        "element_type": "counting",
        "question": "how many cats are there?",
        "choices": ["1", "2", "1,000"],
        "answer": "2",
    },
]


@pytest.mark.parametrize(
    "reply",
    [
        REPLY,
        REPLY.upper(),
        REPLY.replace(" ", "\N{NO-BREAK SPACE}").replace("?", "?\0"),
        REPLY.replace("\n", " "),
        REPLY.replace("\n", "\r\n\r\n"),
        REPLY.replace("Q:", "- **Question:**").replace("A:", "- **Answer:**").replace("Choices", "- Choices"),
        REPLY.replace("About", "### About").replace("):", ")"),
        REPLY.replace(", ", ",").replace("A: yes", "A: Yes."),
        f"Here you are:\n```\n{REPLY}\n```\nI hope that helps.",
        f"<think>About dog (animal):\nQ: a dog?\nChoices: yes, no\nA: yes</think>{REPLY}",
        f"Description: two cats\n{REPLY}",
        f"Sure!\n\nDescription: two cats\n{REPLY}",
        f"{REPLY}\n\nDescription: a dog\nAbout dog (animal):\nQ: a dog?\nChoices: yes, no\nA: yes",
        f"{REPLY}\nQ: unfinished?\nChoices: yes, no",
        f"{REPLY}\nQ: off the list?\nChoices: red, blue\nA: green\nQ: no choice?\nChoices: yes\nA: yes",
        f"{REPLY}\nAbout mood (vibe):\nQ: of an unknown type?\nChoices: yes, no\nA: yes",
    ],
)
def test_a_reply_reads_the_same_however_the_model_dresses_it(reply):
    assert parse(reply) == QUESTIONS


def test_the_examples_keep_to_their_own_layout():
    assert [len(parse(reply)) for reply in EXAMPLES.values()] == [reply.count("Q:") for reply in EXAMPLES.values()]


@given(st.lists(st.sampled_from(REPLY.splitlines()) | st.text(max_size=12), max_size=30))
def test_whatever_is_read_can_be_scored(lines):
    for question in parse("\n".join([REPLY, *lines])):
        assert question["question"] and question["answer"] in question["choices"]
        assert len(set(question["choices"])) == len(question["choices"]) >= 2


def test_the_questions_of_diverse_1k_survive_the_layout(real_data):
    records = json.loads((real_data / "diverse-1k" / "1k_qa.json").read_text())
    layout = "About {element} ({element_type}):\nQ: {question}\nChoices: {options}\nA: {answer}"
    for record in records:
        [read] = parse(layout.format(options=", ".join(record["choices"]), **record))
        assert read["question"] == record["question"].strip().lower()
        assert read["element_type"] == record["element_type"]
