"""LAFITE (Zhou et al. 2022) as a `command` method: one pass of a GAN that is given the prompt's CLIP embedding.

It needs a copy of github.com/drboog/Lafite, one of its authors' networks, and a Python that has the package of
github.com/openai/CLIP. A network is a pickle, which runs code when it is loaded: use only one that you trust.
"""

import argparse
import sys
from pathlib import Path

import clip
import torch
from answering import answer, choose_device
from PIL import Image

DEVICE = torch.device(choose_device(torch.cuda.is_available()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--code", type=Path, required=True, help="the folder of LAFITE's repository")
    parser.add_argument("--network", type=Path, required=True, help="a .pkl file")
    parser.add_argument("--clip", default="ViT-B/32", help="the CLIP model that it was trained with, or its file")
    given = parser.parse_args()
    sys.path.insert(0, str(given.code))
    from legacy import load_network_pkl

    with given.network.open("rb") as file:
        generator = load_network_pkl(file)["G_ema"].eval().to(DEVICE)
    reader = clip.load(given.clip, device=DEVICE)[0].eval()

    @torch.no_grad()
    def draw(prompt: str, seed: int) -> Image.Image:
        text = reader.encode_text(clip.tokenize([prompt], truncate=True).to(DEVICE))
        torch.manual_seed(seed)
        noise = torch.randn(1, generator.z_dim).to(DEVICE)
        label = torch.randn(1, 1).to(DEVICE)  # The network asks for one, and its authors give it noise.
        features = text / text.norm(dim=-1, keepdim=True)
        pixels = generator(noise, label, fts=features, noise_mode="const", force_fp32=DEVICE.type == "cpu")[0]
        if not pixels.isfinite().all():
            raise OverflowError("the image is not finite")
        return Image.fromarray(((pixels + 1) * 127.5).clamp(0, 255).permute(1, 2, 0).byte().cpu().numpy())

    answer(draw, {"network": given.network.name, "device": DEVICE.type, "torch": torch.__version__})


if __name__ == "__main__":
    main()
