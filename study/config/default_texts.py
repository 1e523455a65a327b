"""What raters read where a study has no words of its own. They get these in the study's language."""


def gettext_noop(text: str) -> str:
    """Marks a text for translation. Django's own marker would need its settings loaded."""
    return text


TITLE = gettext_noop("Which image fits the text?")
QUESTION = gettext_noop("Which image is more faithful to the text?")
INSTRUCTIONS = gettext_noop(
    """You will see a short text and two images made from it. Pick the one that answers the question better.
Look at both, then go with your own judgement."""
)
CONSENT = gettext_noop(
    """The images are computer-generated, and some may look odd or unsettling. We record your choices and how long each
takes, and may publish them under a random code. We do not store your name or network address. A cookie keeps your
place. You can stop at any time, and you can withdraw, which erases your votes."""
)
ANY_TITLE = gettext_noop("What do you think of these images?")
ANY_INSTRUCTIONS = gettext_noop(
    "You will see computer-generated images and answer questions about them. "
    "Look closely, then go with your own judgement."
)
USUAL_AND_GENERAL = {"title": (TITLE, ANY_TITLE), "instructions": (INSTRUCTIONS, ANY_INSTRUCTIONS)}
