"""What a reader must know before trusting any of a study's numbers."""

from analysis.wording import SIMULATED, counted
from generation import shapes
from study.models import Study
from study.queries import availability, canvas

DEMONSTRATION = "Demonstration model."
EXPLAINED = {
    SIMULATED: "The votes are simulated: they come from scripts, not from people.",
    DEMONSTRATION: "The images come from Diptych's small demonstration model, and say nothing about real ones.",
}


def stamps(study: Study) -> list[str]:
    """The short forms, which figures and captions carry."""
    demonstration = any(method.settings.get("model") == shapes.NAME for method in study.methods.all())
    applies = {SIMULATED: study.rules.simulated, DEMONSTRATION: demonstration}
    return [stamp for stamp in applies if applies[stamp]]


def caveats(study: Study) -> list[str]:
    lacking = availability.without_reference(study)
    left_out = [f"Left out for want of a reference photo: {counted(lacking, 'prompt')}."] if lacking else []
    return [EXPLAINED[stamp] for stamp in stamps(study)] + canvas.telltale(study) + left_out
