"""The words that Attend-and-Excite++ excites."""

from generation.language.mentions import Span
from generation.language.tagging import Word, senses, tag

# The 80 object categories of MS-COCO (Lin et al. 2014).
COCO_NAMES = """
    person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
    parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella,
    handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
    surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
    broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop,
    mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors,
    teddy bear, hair drier, toothbrush
"""
COCO = {tuple(name.split()) for name in COCO_NAMES.split(",")}
# The other names count whatever their tag: in a caption, "bathroom sink" and "brown bear" hold no verb.
ALSO_ADJECTIVES = {"orange", "remote"}


def targets(text: str, rule: str) -> list[Span]:
    """COCO names and nouns that can be nothing else; failing those, or under the rule "nouns", every noun."""
    words = tag(text)
    names = _coco_names(words)
    modifiers = {index for name in names for index in name[:-1]}
    heads = {name[-1] for name in names}
    nouns = heads | {index for index, word in enumerate(words) if word.is_noun and index not in modifiers}
    objects = heads | {index for index in nouns if not senses(words[index].text.lower()).keys() & {"VERB", "ADJ"}}
    chosen = objects if objects and rule == "objects" else nouns
    return [(words[index].start, words[index].end) for index in sorted(chosen)]


def _coco_names(words: list[Word]) -> list[range]:
    names = []
    for index, word in enumerate(words):
        text = word.text.lower()
        forms = {text, text.removesuffix("s"), *senses(text).get("NOUN", ())}
        if index and any((words[index - 1].text.lower(), form) in COCO for form in forms):
            names.append(range(index - 1, index + 1))
        elif any((form,) in COCO for form in forms) and (word.is_noun or text not in ALSO_ADJECTIVES):
            names.append(range(index, index + 1))
    return names
