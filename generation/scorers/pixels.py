"""PSNR and SSIM against a prompt's reference photo, from scikit-image."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import ImageOps
from PIL.Image import Image, Resampling
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from generation.contract import Prompt, Scored
from generation.scorers.catalog import PhotoSettings

# Equal images have infinite PSNR. One level's difference in one pixel gives 119 dB at the largest size allowed.
MAX_PSNR = 120.0


def square(image: Image, size: int) -> Image:
    """The central square at a fixed size, so that methods of different resolutions are measured alike."""
    return ImageOps.fit(image.convert("RGB"), (size, size), Resampling.BICUBIC)


def pairs(items: Sequence[tuple[Prompt, Image]], size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each reference photo and its image as 8-bit arrays: [size, size, 3]."""
    for prompt, image in items:
        assert prompt.reference is not None  # The judge has checked.
        yield np.asarray(square(prompt.reference, size)), np.asarray(square(image, size))


class PixelScorer:
    libraries = ("scikit-image", "pillow")

    def __init__(self, settings: PhotoSettings) -> None:
        self.size = settings.size

    def score(self, items: Sequence[tuple[Prompt, Image]]) -> list[Scored]:
        return [self.compare(photo, image) for photo, image in pairs(items, self.size)]

    def compare(self, photo: np.ndarray, image: np.ndarray) -> Scored:
        raise NotImplementedError


class Psnr(PixelScorer):
    def compare(self, photo: np.ndarray, image: np.ndarray) -> Scored:
        if np.array_equal(photo, image):
            return Scored(MAX_PSNR, {"capped": True})
        return Scored(peak_signal_noise_ratio(photo, image, data_range=255), {"capped": False})


class Ssim(PixelScorer):
    def compare(self, photo: np.ndarray, image: np.ndarray) -> Scored:
        """With the 11×11 Gaussian window of Wang et al. 2004, which is not scikit-image's default."""
        window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
        return Scored(structural_similarity(photo, image, data_range=255, channel_axis=-1, **window))
