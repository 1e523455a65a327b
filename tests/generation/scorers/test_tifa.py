import json

import pytest
import torch
from PIL import Image

from benchmarks.tifa import OneCallPerQuestion
from generation import embeddings
from generation.contract import GenerationError, ModelUnavailable, Prompt
from generation.scorers import blip
from generation.scorers.catalog import SENTENCE_MODEL, TifaSettings
from generation.scorers.tifa import Tifa
from generation.scorers.tifa_types import accuracy_by_type


def ask(question, answer, *others, kind="object"):
    return {"question": question, "choices": [*others, answer], "answer": answer, "element_type": kind}


@pytest.fixture(scope="module")
def tifa(hub):
    return Tifa(TifaSettings(model=hub("Salesforce/blip-vqa-base"), matching_model=hub(SENTENCE_MODEL)))


@pytest.fixture(scope="module")
def stock(tifa):
    return OneCallPerQuestion()


def test_the_authors_sample_is_ordered_as_they_order_it(tifa, real_data):
    folder = real_data / "tifa-sample"
    records = json.loads((folder / "sample_question_answers.json").read_text())
    items = [
        (Prompt("", [record for record in records if record["id"] == name]), Image.open(folder / f"{name}.jpg"))
        for name in ("coco_301091", "drawbench_52")
    ]
    surfer, pets = tifa.score(items)
    assert (surfer.value, pets.value) == (1.0, 0.625)  # The authors' figures, though theirs come from mPLUG.
    assert accuracy_by_type([surfer.details, pets.details])["counting"] == {"correct": 1, "total": 3}


def test_a_padded_batch_answers_as_one_call_per_question_does(tifa, stock, photos):
    astronaut = [
        ask("who?", "an astronaut", "a cat"),
        ask("what are the colors of the flag that hangs behind the woman on the left?", "red and white", "green"),
    ]
    cat = [ask("is this a dog?", "yes", "no"), ask("what animal is this?", "kitten", "truck", "horse")]
    items = [(Prompt("", astronaut), photos[0]), (Prompt("", cat), photos[2])]
    scores = tifa.score(items)
    answers = [answer for scored in scores for answer in scored.details["answers"]]
    assert [(answer["free"], answer["chosen"]) for answer in answers] == stock.answers(items)
    assert len(answers[1]["free"].split()) > 1, "an answer must outlast the others"
    assert scores[1].value == 0.5
    assert answers[3] == {
        "question": "what animal is this?",
        "element_type": "object",
        "expected": "kitten",
        "free": "cat",
        "chosen": "kitten",
        "correct": True,
    }


@torch.inference_mode()
def test_padding_leaves_the_logits_as_transformers_computes_them(tifa, stock, photos):
    questions = ["who?", "what is the color of the small cup that stands on the saucer?"]
    decoding = blip.Decoding(tifa.vqa.network.text_decoder, *tifa.vqa.encode([(photos[1], questions)]))
    start = stock.vqa.config.text_config.bos_token_id
    ours = [decoding.step(torch.full((2,), token, device=stock.device))[0] for token in (start, 2158)]

    image = stock.vqa.vision_model(stock.processor(photos[1], return_tensors="pt").pixel_values.to(stock.device))[0]
    ids = stock.tokenizer(questions[0], return_tensors="pt").input_ids.to(stock.device)
    read = stock.vqa.text_encoder(input_ids=ids, encoder_hidden_states=image)[0]
    theirs = stock.vqa.text_decoder(ids.new_tensor([[start, 2158]]), encoder_hidden_states=read).logits[0]
    torch.testing.assert_close(torch.stack(ours), theirs, atol=2e-4, rtol=0)


def test_the_sentence_encoder_loads_only_for_an_answer_outside_the_choices(hub, tmp_path):
    scorer = Tifa(TifaSettings(model=hub("Salesforce/blip-vqa-base"), matching_model=str(tmp_path)))
    assert scorer.choose("no", ("yes", "no")) == "no"
    with pytest.raises(ModelUnavailable, match=tmp_path.name):
        scorer.choose("never", ("yes", "no"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": "maybe"}, "not among its choices"),
        ({"choices": ["yes", "yes"]}, "two different choices"),
        ({"choices": "yes, no"}, "two different choices"),
        ({"question": " "}, "no text"),
        ({"question": "is it " * 300}, "longer than the 512 tokens"),
    ],
)
def test_a_question_that_cannot_be_marked_is_refused(tifa, photos, change, message):
    with pytest.raises(GenerationError, match=message):
        tifa.score([(Prompt("", [ask("is it?", "yes", "no") | change]), photos[0])])


def test_accuracy_by_type_pools_questions_rather_than_images():
    def image(*marks):
        return {"answers": [{"element_type": kind, "correct": correct} for kind, correct in marks]}

    details = [image(("color", True), ("color", True), ("shape", False)), image(("color", False))]
    assert accuracy_by_type(iter(details)) == {"color": {"correct": 2, "total": 3}, "shape": {"correct": 0, "total": 1}}


def test_embeddings_keep_their_order_across_batches(stock, monkeypatch):
    monkeypatch.setattr(embeddings, "BATCH", 2)
    texts = ["a photo of a red car in the rain", "soup", "a red automobile on a rainy day", "", "two owls"]
    vectors = embeddings.embed(texts)
    with torch.no_grad():
        assert vectors == pytest.approx(stock.embed(texts).cpu().numpy(), abs=1e-5)
    assert (vectors[1:] @ vectors[0]).argmax() == 1
    assert embeddings.embed([]).shape == (0, 768)
