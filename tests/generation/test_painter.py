import gc
import json
import shutil
import weakref

import pytest
import torch
from safetensors.torch import load_file, save_file

from generation import models
from generation.contract import Cancelled, GenerationError, ModelUnavailable, Prompt
from generation.painter import Painter
from generation.recipes import plan

TEXTS = ["a red car and a blue dog", "the cat on a green door, a dog and a bus"]
EXCITE = {"excite_steps": 2, "max_refinements": 4, "step_size": 1000, "thresholds": [{"step": 0, "attention": 0.01}]}


def request(model, kind="sample", text=TEXTS[0], seed=0, **settings):
    return plan(kind, {"model": model, "steps": 2, **settings}, Prompt(text)), seed


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("sample", {}),
        ("sample", {"scheduler": "euler-ancestral"}),
        ("composable", {}),
        ("structure", {"parser": "light"}),
        ("structure", {"parser": "light", "mode": "conjunction"}),
        ("attend-excite", EXCITE),
    ],
)
def test_an_image_does_not_depend_on_its_batch(sd14, paint, gap, kind, settings):
    requests = [request(sd14, kind, text, seed, **settings) for text in TEXTS for seed in (0, 1)]
    for one, together in zip(requests, paint(requests), strict=True):
        assert gap(together.image, paint([one])[0].image) <= 1


@pytest.fixture
def loads(monkeypatch):
    """The models that get loaded, as (name, weak reference to the UNet), and the rows of each UNet pass."""

    class Spy(list):
        rows, room = None, 1000

    def limit(_, inputs):
        spy.rows.append(len(inputs[0]))
        if len(inputs[0]) > spy.room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    def load(name, *rest):
        gc.collect()
        assert all(earlier() is None for _, earlier in spy), "two models were in memory at once"
        model = real(name, *rest)
        model.unet.register_forward_pre_hook(limit)
        spy.append((name, weakref.ref(model.unet)))
        return model

    spy, real = Spy(), models.load
    spy.rows = []
    monkeypatch.setattr(models, "load", load)
    return spy


def test_mixed_requests_load_each_model_once_and_keep_their_indices(sd14, sd21, paint, gap, request_mix, loads):
    requests, expected = request_mix
    painter = Painter()
    list(painter.draw([request(sd21)]))
    drawn = dict(painter.draw(requests))
    assert [name for name, _ in loads] == [sd21, sd14]
    assert [gap(drawn[index].image, one.image) <= 1 for index, one in enumerate(expected)] == [True] * 4


@pytest.fixture
def request_mix(sd14, sd21, paint):
    requests = [request(sd14), request(sd21, "composable"), request(sd14, seed=1, text=TEXTS[1]), request(sd21)]
    return requests, [paint([one])[0] for one in requests]


def test_the_batch_is_halved_until_it_fits_and_stays_so(sd21, loads):
    loads.room = 5
    painter, requests = Painter(), [request(sd21, seed=seed, steps=1) for seed in range(8)]
    assert sorted(dict(painter.draw(requests))) == list(range(8))
    list(painter.draw(requests[:3]))
    assert loads.rows == [16, 8, 4, 4, 4, 4, 4, 2]


def test_no_memory_for_one_image_is_an_error(sd21, loads):
    loads.room = 1
    with pytest.raises(GenerationError, match="not enough memory"):
        list(Painter().draw([request(sd21)]))


def test_cancelling_stops_between_steps(sd21, loads):
    with pytest.raises(Cancelled):
        list(Painter().draw([request(sd21, steps=50)], cancelled=lambda: len(loads.rows) == 3))
    assert len(loads.rows) == 3


@pytest.mark.parametrize(("kind", "settings"), [("structure", {"parser": "light"}), ("attend-excite", EXCITE)])
def test_half_precision_draws_nearly_the_same_image(sd21, paint, gap, kind, settings):
    full, half = paint([request(sd21, kind, precision=one, **settings) for one in ("float32", "float16")])
    assert half.details["dtype"] == "float16"
    assert gap(full.image, half.image) <= 8


@pytest.fixture
def copy(sd21, tmp_path):
    return shutil.copytree(sd21, tmp_path / "model")


def test_an_overflow_is_an_error_and_not_a_black_image(copy):
    path = copy / "unet" / "diffusion_pytorch_model.safetensors"
    save_file(load_file(path) | {"conv_out.bias": torch.full((4,), torch.inf)}, path)
    with pytest.raises(GenerationError, match="overflowed"):
        list(Painter().draw([request(str(copy))]))


@pytest.mark.parametrize("part", ["text_encoder", "unet"])
def test_a_checkpoint_that_lacks_weights_is_refused(copy, part):
    (path,) = (copy / part).glob("*.safetensors")
    save_file({name: value for name, value in load_file(path).items() if "norm1" not in name}, path)
    with pytest.raises(ModelUnavailable, match="cannot be loaded"):
        list(Painter().draw([request(str(copy))]))


def test_a_checkpoint_without_a_vocabulary_is_refused(copy):
    (copy / "tokenizer" / "tokenizer.json").unlink()
    with pytest.raises(ModelUnavailable, match="no vocabulary"):
        list(Painter().draw([request(str(copy))]))


def test_pickled_weights_are_refused(copy):
    path = copy / "unet" / "diffusion_pytorch_model.safetensors"
    torch.save(load_file(path), path.with_suffix(".bin"))
    path.unlink()
    with pytest.raises(ModelUnavailable, match="safetensors"):
        list(Painter().draw([request(str(copy))]))


def test_code_in_a_checkpoint_is_not_run(copy, tmp_path):
    index = json.loads((copy / "model_index.json").read_text())
    (copy / "model_index.json").write_text(json.dumps(index | {"unet": ["own", "UNet"]}))
    (copy / "unet" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ModelUnavailable):
        list(Painter().draw([request(str(copy))]))
    assert not (tmp_path / "ran").exists()


def test_files_that_changed_after_planning_are_refused(copy):
    planned = request(str(copy))
    (copy / "notes.txt").write_text("changed")
    with pytest.raises(ModelUnavailable, match="have revision"):
        list(Painter().draw([planned]))
