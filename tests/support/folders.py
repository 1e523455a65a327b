"""Folders of images as drawing programs write them."""

import io
import json
import zlib
from collections import Counter

from PIL import Image, PngImagePlugin


def picture(label, size=(8, 8), kind="PNG", exif=b"", frames=1, **chunks):
    """An image file in a colour that depends on `label`. A PNG also gets the text `chunks`."""
    text = PngImagePlugin.PngInfo()
    for key, value in chunks.items():
        text.add_text(key, value)
    file = io.BytesIO()
    colour = tuple(zlib.crc32(str(label).encode()).to_bytes(4)[:3])
    more = {"save_all": True, "append_images": [Image.new("RGB", size)] * (frames - 1)} if frames > 1 else {}
    Image.new("RGB", size, colour).save(file, kind, pnginfo=text, exif=exif, **more)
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


def pairing(study, method):
    """By prompt text, the file of the method's output."""
    from study.media import storage

    outputs = study.methods.get(name=method).outputs.select_related("prompt", "image")
    return {output.prompt.text: storage.read(output.image.path) for output in outputs}


def stored_files(media):
    """How many image files each folder of the storage holds."""
    return Counter(path.relative_to(media).parts[0] for path in media.rglob("*") if path.is_file())
