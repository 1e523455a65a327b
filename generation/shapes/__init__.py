"""A small trained diffusion model that draws coloured shapes, for the demo and the tests."""

from pathlib import Path

NAME = "diptych/shapes"
FOLDER = Path(__file__).parent / "pipeline"
