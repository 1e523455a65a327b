import json
import socket

import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

from generation.contract import GenerationError, ModelUnavailable
from generation.questions import Writer
from generation.questions.layout import document
from generation.questions.vetting import Vetter, agrees, picks

PROMPT = "A red car is parked beside a tree."
GOOD = "About red (color):\nQ: what color is the car?\nChoices: blue, red, green\nA: red\n"
WRONG = "About red (color):\nQ: which color does the car have?\nChoices: purple, red\nA: purple\n"


def completion(content, reason="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": reason}]})


@pytest.fixture
def remote(api, tmp_path):
    """Settings for the API, with a filter that is never reached."""
    return {"model": "big", "endpoint": api.url, "filter_model": str(tmp_path)}


@pytest.fixture(scope="module")
def t5(hub):
    return hub("google/flan-t5-small")


def test_an_endpoints_questions_are_filtered(api, remote, t5):
    api.replies = [(429, ""), completion(GOOD + WRONG + GOOD), completion(WRONG)]
    writer = Writer(remote | {"filter_model": t5})
    assert writer.write(PROMPT) == [
        {
            "element": "red",
            "element_type": "color",
            "question": "what color is the car?",
            "choices": ["blue", "red", "green"],
            "answer": "red",
        }
    ]
    path, key, body = api.requests[1]
    assert (path, key, body["model"], body["temperature"]) == ("/v1/chat/completions", "Bearer sk-secret", "big", 0)
    assert body["messages"][-1] == {"role": "user", "content": f"Description: {PROMPT}"}
    with pytest.raises(GenerationError, match="None of the 1 questions"):
        writer.write(PROMPT)


def test_an_open_question_must_also_be_answered_without_its_choices(remote, monkeypatch):
    vetter = Writer(remote).vetter
    questions = [
        {"question": q, "choices": [a, "no"], "answer": a} for q, a in [("1", "yes"), ("2", "oak"), ("3", "elm")]
    ]
    replies = iter([["yes", "oak", "elm"], ["a tree", "Elm."]])
    monkeypatch.setattr(vetter, "_answers", lambda requests: next(replies))
    assert vetter.keep(PROMPT, questions) == [questions[0], questions[2]]


@pytest.mark.parametrize(
    ("free", "expected", "kept"),
    [
        ("Two.", "2", True),
        ("twenty-one", "21", True),
        ("three", "2", False),
        ("many", "2", False),
        ("a cat", "cat", True),
        ("a big cat", "cat", False),
        ("t-shirt", "t-shirt", True),
        ("a b c x y", "a b c d e", False),
        ("", "cat", False),
    ],
)
def test_a_free_answer_needs_an_f1_above_six_tenths(free, expected, kept):
    assert agrees(free, expected) is kept


def test_a_choice_may_be_named_by_text_or_letter():
    question = {"choices": ["blue", "red"], "answer": "red"}
    replies = ["Red", "(B)", "(B) red", "blue", "(A)", "(A) red"]
    assert [picks(reply, question) for reply in replies] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        ((401, "sk-secret is wrong"), ModelUnavailable, "Check DIPTYCH_LLM_API_KEY"),
        ((404, "no such model for sk-secret"), ModelUnavailable, "404: no such model"),
        ((307, ""), ModelUnavailable, "status 307"),
        ((200, "<html>"), ModelUnavailable, "not answer with a chat completion"),
        ((400, "content policy"), GenerationError, "content policy"),
        (completion(None, "content_filter"), GenerationError, "content_filter"),
        (completion(GOOD, "length"), GenerationError, "Raise max_tokens"),
        (completion("I would rather not."), GenerationError, "I would rather not"),
    ],
)
def test_a_failing_endpoint_is_explained_without_the_key(api, remote, reply, kind, message):
    api.replies = [reply]
    with pytest.raises(GenerationError, match=message) as caught:
        Writer(remote).write(PROMPT)
    assert caught.type is kind and "sk-secret" not in str(caught.value)
    assert len(api.requests) == 1


def test_only_diptychs_own_key_is_sent(api, remote, monkeypatch):
    monkeypatch.delenv("DIPTYCH_LLM_API_KEY")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-other")
    api.replies = [completion(GOOD)]
    assert Writer(remote).model.reply(PROMPT) == GOOD
    assert api.requests[0][1] is None


def test_an_endpoint_that_is_down_is_unavailable(remote):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ModelUnavailable, match="cannot be reached"):
            Writer(remote | {"endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"}).write(PROMPT)


def test_settings_need_a_model_and_hold_no_secret(api, remote):
    for settings, message in [
        ({}, "model: Field required"),
        (remote | {"api_key": "sk-secret"}, "api_key: Extra inputs"),
        (remote | {"endpoint": api.url.replace("//", "//me:sk-secret@")}, "no password"),
        (remote | {"endpoint": f"{api.url}?key=sk-secret"}, "no password or query"),
        (remote | {"endpoint": api.url.removeprefix("http://")}, "must start with http"),
    ]:
        with pytest.raises(GenerationError, match=message) as caught:
            Writer(settings)
        assert "sk-secret" not in str(caught.value)


def test_a_local_chat_model_writes_questions(hub, t5):
    writer = Writer({"model": hub("HuggingFaceTB/SmolLM2-360M-Instruct"), "filter_model": t5, "max_tokens": 300})
    assert any("car" in question["question"] for question in writer.write("A red car."))


def test_a_sequence_to_sequence_model_too_small_for_the_task_is_quoted(t5):
    with pytest.raises(GenerationError, match=r'wrote no question in the layout asked for, but: "\w'):
        Writer({"model": t5, "filter_model": t5}).write(PROMPT)


@pytest.mark.parametrize(("room", "message"), [(0, "longer than .* can read"), (5, "had not finished after 5 tokens")])
def test_a_plain_causal_model_stays_within_its_context(t5, tmp_path, room, message):
    tokenizer = AutoTokenizer.from_pretrained(t5)
    tokenizer.save_pretrained(tmp_path)
    context = len(tokenizer(document(PROMPT)).input_ids) + room
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=context,
        n_embd=8,
        n_layer=1,
        n_head=1,
        bos_token_id=None,
        eos_token_id=None,
    )
    GPT2LMHeadModel(config).save_pretrained(tmp_path)
    with pytest.raises(GenerationError, match=message):
        Writer({"model": str(tmp_path), "filter_model": t5}).write(PROMPT)


def test_a_checkpoints_own_way_of_decoding_is_not_used(t5, tmp_path):
    AutoTokenizer.from_pretrained(t5).save_pretrained(tmp_path)
    network = AutoModelForSeq2SeqLM.from_pretrained(t5)
    network.generation_config.update(num_beams=3, repetition_penalty=9.0, no_repeat_ngram_size=1)
    network.save_pretrained(tmp_path)
    asked = ["Repeat this: the red car and the red door and the red dog"]
    assert Vetter(str(tmp_path))._answers(asked) == Vetter(t5)._answers(asked)
