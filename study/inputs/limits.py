"""What a pool's files may be and hold. Forms read this without importing the readers, which bring polars."""

PROMPT_BYTES = 200_000_000
PROMPTS = 200_000
LENGTHS = {"id": 200, "text": 10_000, "category": 200}
QUESTIONS = 200

FILE_TYPES = ("csv", "json", "jsonl", "txt")
"""The types that a pool can be written as."""

IMAGE_FORMATS = "PNG, JPEG, WebP, AVIF, TIFF or BMP"
