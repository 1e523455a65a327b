import pytest
import torch

# "box" is three tokens here. Spans count tokens, without the start token.
TEXT = " Red box on the blue car door and the green cat on a dog on red dog on the door. "
CLEAN = TEXT.lower().strip(" .")
SPANS = {CLEAN[11:]: (5, 22), CLEAN[11:-12]: (5, 19), "blue car": (6, 8)}


def written_out(keys, values):
    """An attention processor for the mean, over all pairs, of softmax(Q·Kᵀ/√d)·V."""

    def process(layer, states, encoder_hidden_states=None, attention_mask=None):
        heads = layer.head_to_batch_dim
        query = heads(layer.to_q(states))
        maps = [(query @ heads(layer.to_k(w)).mT / query.shape[-1] ** 0.5).softmax(-1) for w in keys]
        outputs = [one @ heads(layer.to_v(w)) for one in maps for w in values]
        return layer.to_out[0](layer.batch_to_head_dim(sum(outputs) / len(outputs)))

    return process


@pytest.mark.parametrize("mode", ["default", "conjunction"])
@torch.no_grad()
def test_matches_its_formula(sd, slow, draw, gap, mode):
    w0, w_star, w = slow.embed(CLEAN), slow.embed(CLEAN), []
    for phrase, (s, e) in SPANS.items():
        w.append(w0.clone())
        w[-1][0, s + 1 : e + 1] = w_star[0, s + 1 : e + 1] = slow.embed(phrase)[0, 1 : e - s + 1]
    process = written_out([w0], [w0, *w]) if mode == "default" else written_out([w_star, *w], [w_star])
    unet = slow.pipeline.unet
    usual = unet.attn_processors

    def predict(z, t):
        empty = slow.eps(z, t, "")
        unet.set_attn_processor({name: process if "attn2" in name else one for name, one in usual.items()})
        structured = slow.eps(z, t, CLEAN)
        unet.set_attn_processor(dict(usual))
        return empty + 50 * (structured - empty)

    ours = draw("structure", sd, TEXT, overrides={"phrases": list(SPANS)}, mode=mode, guidance=50).image
    assert gap(ours, slow.run(predict)) <= 1
    assert gap(ours, draw("sample", sd, CLEAN, guidance=50).image) > 10


def test_phrases_lost_to_truncation_are_dropped_and_recorded(sd14, draw, gap):
    text = "a red car " + "on " * 17 + "a blue dog"
    both = draw("structure", sd14, text, overrides={"phrases": ["a red car", "a blue dog"]})
    assert (both.details["truncated"], both.details["lost_to_truncation"]) == (True, ["a blue dog"])
    assert gap(both.image, draw("structure", sd14, text, overrides={"phrases": ["a red car"]}).image) == 0
