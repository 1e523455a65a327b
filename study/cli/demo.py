"""The whole job, on the bundled demonstration model."""

from pathlib import Path

from study.cli import serving, studies
from study.cli.shell import HOST, PORT, connect, out

POOL, PROMPTS = "shapes", 16


def demo(port: serving.Port = PORT) -> None:
    """Run a small study end to end on the bundled demonstration model."""
    from study.server import serving as server

    server.claim_address(HOST, port)
    connect()
    from generation.shapes import prompts
    from study.actions import pools
    from study.inputs.prompts import PromptRow

    out.print("A small diffusion model draws coloured shapes, five methods compete, and you are the judge.")
    out.print("The first run downloads the question-answering model that TIFASelect uses (about 2 GB).", style="dim")
    sample = enumerate(prompts.sample(PROMPTS), 1)
    rows = [PromptRow(str(number), prompt.text, questions=prompt.questions) for number, prompt in sample]
    pools.import_prompts(POOL, rows, {}, source="Made for Diptych's demonstration model", licence="MIT")
    study = studies.apply_file(Path(__file__).parents[1] / "presets" / "demo.toml")
    serving.make_ready(study)
    serving.start_serving(HOST, port, 1, study, guest=True)
