"""Folders of images as drawing programs write them."""

import io
import json
import zlib

from PIL import Image, PngImagePlugin


def picture(label, size=(8, 8), kind="PNG", exif=b"", **chunks):
    """An image file in a colour that depends on `label`. A PNG also gets the text `chunks`."""
    text = PngImagePlugin.PngInfo()
    for key, value in chunks.items():
        text.add_text(key, value)
    file = io.BytesIO()
    colour = tuple(zlib.crc32(str(label).encode()).to_bytes(4)[:3])
    Image.new("RGB", size, colour).save(file, kind, pnginfo=text, exif=exif)
    return file.getvalue()


def parameters(prompt):
    """What AUTOMATIC1111 records."""
    return f"{prompt}\nNegative prompt: blurry\nSteps: 20, Sampler: Euler a, CFG scale: 7, Seed: 900, Size: 8x8"


def graph(prompt, negative="blurry", unused="an old idea"):
    """What ComfyUI records."""
    texts = {"5": unused, "6": negative, "7": prompt}
    nodes = {key: {"class_type": "CLIPTextEncode", "inputs": {"text": text}} for key, text in texts.items()}
    sampler = {"class_type": "KSampler", "inputs": {"seed": 1, "positive": ["7", 0], "negative": ["6", 0]}}
    return json.dumps({"3": sampler, **nodes})


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
