"""Random-weight ImageReward and CLIP checkpoints in the real formats, for tests and benchmarks.

Their scores mean nothing, but are repeatable and depend on both prompt and image. Each function fills a folder and
returns the scorer's settings for it.
"""

import json
import string
from pathlib import Path
from typing import Any

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import BertTokenizer, CLIPConfig, CLIPImageProcessorPil, CLIPModel, CLIPTokenizer

from generation.contract import JSON
from generation.scorers.image_reward import NAMES, Network, rename

BERT_BASE = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}


def image_reward(folder: Path, full_size: bool = False) -> JSON:
    """With `full_size` it takes as long to run as the real model. The tokenizer spells words letter by letter."""
    characters = string.ascii_lowercase + string.digits + string.punctuation
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    BertTokenizer(vocab={token: n for n, token in enumerate(vocabulary)}).save_pretrained(folder)
    bert = (BERT_BASE if full_size else TINY) | {"vocab_size": len(vocabulary) + 2}
    (folder / "med_config.json").write_text(json.dumps(bert))
    network = _randomised(Network(1024, 24, bert) if full_size else Network(64, 2, bert))
    original = {ours: theirs for theirs, ours in NAMES.items()}
    torch.save({rename(key, original): value for key, value in network.state_dict().items()}, folder / "ImageReward.pt")
    return {"model": str(folder.resolve()), "tokenizer_model": str(folder.resolve())}


def clip(folder: Path) -> JSON:
    characters = sorted(ByteLevel.alphabet())
    vocabulary = [*characters, *(f"{c}</w>" for c in characters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = CLIPTokenizer(vocab={token: n for n, token in enumerate(vocabulary)}, model_max_length=77)
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    config = CLIPConfig(text_config=TINY | special | {"vocab_size": len(vocabulary)}, vision_config=TINY)
    for part in (tokenizer, CLIPImageProcessorPil(), _randomised(CLIPModel(config))):
        part.save_pretrained(folder)
    return {"model": str(folder.resolve())}


@torch.no_grad()
def _randomised(network: Any) -> Any:
    """The usual initialisation is so faint that a score would hardly depend on the image."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in network.named_parameters():
        if weight.dim() > 1:
            weight.normal_(std=weight[0].numel() ** -0.5, generator=generator)
        else:
            weight.normal_(mean=float(name.endswith("weight")), std=0.05, generator=generator)
    return network
