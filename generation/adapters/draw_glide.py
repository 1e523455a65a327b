"""GLIDE (filtered; Nichol et al. 2021) as a `command` method: 64 px with guidance, then upsampled to 256 px.

Run it with a Python that has the package of github.com/openai/glide-text2im. The defaults are its authors'.
"""

import argparse
from typing import Any

import torch
from answering import answer, choose_device
from glide_text2im import download, model_creation
from PIL import Image

DEVICE = torch.device(choose_device(torch.cuda.is_available()))


class Stage:
    """One of the two diffusion models."""

    def __init__(self, name: str, options: dict, steps: str, weights: str) -> None:
        half = DEVICE.type == "cuda"
        options = {**options, "use_fp16": half, "timestep_respacing": steps}
        self.network, self.diffusion = model_creation.create_model_and_diffusion(**options)
        self.network.load_state_dict(download.load_checkpoint(name, DEVICE, cache_dir=weights))
        if half:
            self.network.convert_to_fp16()
        self.network.eval().to(DEVICE)
        self.side, self.context = options["image_size"], options["text_ctx"]

    def read(self, *texts: str) -> dict:
        """The text inputs for a new image."""
        self.network.del_cache()
        tokenizer = self.network.tokenizer
        tokens, masks = zip(*(tokenizer.padded_tokens_and_mask(tokenizer.encode(one), self.context) for one in texts))  # noqa: B905
        return {"tokens": torch.tensor(tokens, device=DEVICE), "mask": torch.tensor(masks, device=DEVICE).bool()}


def sketch(stage: Stage, prompt: str, guidance: float) -> torch.Tensor:
    """The sampler carries two rows, with and without the text. Only the first is the image."""

    def guided(rows: torch.Tensor, times: torch.Tensor, **text: Any) -> torch.Tensor:
        noise, variance = stage.network(rows[[0, 0]], times, **text).split(3, dim=1)
        mixed = noise[1] + guidance * (noise[0] - noise[1])
        return torch.cat([mixed.expand_as(noise), variance], dim=1)

    shape = (2, 3, stage.side, stage.side)
    return stage.diffusion.p_sample_loop(guided, shape, device=DEVICE, model_kwargs=stage.read(prompt, ""))[:1]


def enlarge(stage: Stage, prompt: str, small: torch.Tensor, temperature: float) -> torch.Tensor:
    inputs = {**stage.read(prompt), "low_res": levels(small) / 127.5 - 1}
    noise = torch.randn(1, 3, stage.side, stage.side, device=DEVICE) * temperature
    return stage.diffusion.ddim_sample_loop(stage.network, noise.shape, noise=noise, device=DEVICE, model_kwargs=inputs)


def levels(pixels: torch.Tensor) -> torch.Tensor:
    return ((pixels + 1) * 127.5).round().clamp(0, 255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="glide-weights", help="holds base.pt and upsample.pt, or receives them")
    parser.add_argument("--steps", default="100")
    parser.add_argument("--guidance", type=float, default=3.0)
    parser.add_argument("--upsample-steps", default="fast27")
    parser.add_argument("--upsample-temperature", type=float, default=0.997)
    given = parser.parse_args()
    base = Stage("base", model_creation.model_and_diffusion_defaults(), given.steps, given.weights)
    upsampler = Stage(
        "upsample", model_creation.model_and_diffusion_defaults_upsampler(), given.upsample_steps, given.weights
    )

    @torch.no_grad()
    def draw(prompt: str, seed: int) -> Image.Image:
        torch.manual_seed(seed)
        pixels = enlarge(upsampler, prompt, sketch(base, prompt, given.guidance), given.upsample_temperature)
        if not pixels.isfinite().all():
            raise OverflowError("the image is not finite")
        return Image.fromarray(levels(pixels)[0].permute(1, 2, 0).byte().cpu().numpy())

    settings = {name: value for name, value in vars(given).items() if name != "weights"}
    answer(draw, {**settings, "device": DEVICE.type, "torch": torch.__version__})


if __name__ == "__main__":
    main()
