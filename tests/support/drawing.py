"""Studies on the bundled small model."""

import json

import tomlkit

from generation.shapes import prompts as shapes

PLAIN = {"kind": "sample", "model": "diptych/shapes", "steps": 3, "guidance": 1}


def write_drawn_study(folder, methods, *, slug="drawn", prompts=4, records=None, **keys):
    """A study file over shape prompts with the ids 1, 2, …, or over `records`. Returns the file."""
    folder.mkdir(parents=True, exist_ok=True)
    records = records or [{"text": prompt.text, "questions": prompt.questions} for prompt in shapes.sample(prompts)]
    (folder / "prompts.json").write_text(json.dumps([{"id": str(n)} | record for n, record in enumerate(records, 1)]))
    document = {"slug": slug, "prompts": "prompts.json", "simulated": True, "methods": methods} | keys
    (folder / "study.toml").write_text(tomlkit.dumps(document))
    return folder / "study.toml"
