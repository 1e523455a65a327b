"""Small studies of imported images whose pixels say which method and prompt they belong to."""

import io
import re

import tomlkit
from PIL import Image

METHODS = ("alpha", "beta", "gamma", "delta")
ALL_METHODS = (*METHODS, "epsilon", "zeta", "eta", "theta", "iota", "kappa")
REDS = (40, 90, 140, 190, 15, 65, 115, 165, 215, 240)


def picture(method, prompt, size=(48, 48), sample=0):
    """Red tells the method, and green and blue the prompt's number (up to 399), even after resizing and JPEG."""
    image = Image.new("RGB", size, (REDS[ALL_METHODS.index(method)], 10 + 12 * (prompt // 20), 10 + 12 * (prompt % 20)))
    if sample:
        image.paste((40 * sample,) * 3, (0, 0, 8, 8))
    return image


def identify(data):
    """The (method, prompt number) of an encoded `picture`."""
    image = Image.open(io.BytesIO(data)).convert("RGB")
    red, green, blue = image.getpixel((image.width // 2, image.height // 2))
    method = ALL_METHODS[REDS.index(min(REDS, key=lambda known: abs(known - red)))]
    return method, 20 * round((green - 10) / 12) + round((blue - 10) / 12)


def write_study(folder, *, slug="trial", prompts=6, methods=2, texts=None, **keys):
    """Write prompts p1, p2, …, a folder for each method and a study file with further `keys`. Returns the file.

    Methods get as many images of each prompt as voting.samples asks for. With `photos`, that folder is written too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    texts = texts or [f"scene number {number}" for number in range(1, prompts + 1)]
    quoted = (text.replace('"', '""') for text in texts)
    rows = [f'p{number},"{text}",{"odd" if number % 2 else "even"}' for number, text in enumerate(quoted, 1)]
    (folder / "prompts.csv").write_text("\n".join(["id,prompt,category", *rows]))
    samples = keys.get("voting", {}).get("samples", 1)
    for method in ALL_METHODS[:methods]:
        (folder / method).mkdir(exist_ok=True)
        for number in range(1, len(texts) + 1):
            for sample in range(samples):
                name = f"p{number}_{sample}.png" if samples > 1 else f"p{number}.png"
                picture(method, number, sample=sample).save(folder / method / name)
    if "photos" in keys and not (folder / keys["photos"]).exists():
        (folder / keys["photos"]).mkdir()
        for number in range(1, len(texts) + 1):
            picture("kappa", number).save(folder / keys["photos"] / f"p{number}.png")
    tables = {method: {"kind": "import", "folder": method} for method in ALL_METHODS[:methods]}
    path = folder / "study.toml"
    path.write_text(
        tomlkit.dumps({"slug": slug, "prompts": "prompts.csv", "simulated": True, "methods": tables} | keys)
    )
    return path


_identified = {}  # By address, which never serves another image.


class Visitor:
    """A simulated rater without JavaScript, who knows only what the pages show.

    `client` is a django.test.Client, or a requests.Session with `base` as the server's address.
    """

    def __init__(self, client, slug="trial", base=""):
        self.client, self.base, self.url = client, base, f"{base}/s/{slug}/"
        self.follow = {} if base else {"follow": True}
        self.page = ""

    def open(self, query=""):
        return self._read(self.client.get(self.url + query, **self.follow))

    def join(self, query="", **fields):
        self.open(query)
        hidden = dict(re.findall(r'name="(csrfmiddlewaretoken|version)" value="(\w+)"', self.page))
        self._read(self.client.post(self.url + query, hidden | fields, **self.follow))
        return self

    def withdraw(self):
        return self.join("withdraw")  # The same steps: open a page and submit its form.

    @property
    def trial(self):
        """The ticket of the pair on the page, or None on any other page."""
        found = re.search(r'name="trial" value="(\w+)"', self.page)
        return found and found[1]

    @property
    def image_urls(self):
        return re.findall(r'<img src="([^"]+)"', self.page)

    def images(self):
        return [self.client.get(self.base + url).content for url in self.image_urls]

    def sides(self):
        """The (method, prompt number) on the left and on the right."""
        return [identify(data) for data in self.images()]

    def answer(self, choice):
        return self._read(self.client.post(f"{self.url}vote", {"trial": self.trial, "choice": choice}, **self.follow))

    def undo(self):
        """Press the page's Undo button."""
        ticket = re.search(r'name="undo" value="(\w+)"', self.page)[1]
        return self._read(self.client.post(f"{self.url}vote", {"undo": ticket}, **self.follow))

    def prefer(self, method):
        """Choose that method's image if it is there, else the left one."""
        return self.answer("right" if self.sides()[1][0] == method else "left")

    def finish(self, method="alpha"):
        while self.trial:
            self.prefer(method)
        return self

    def hand(self):
        """What the page's script would be dealt."""
        return self.client.post(f"{self.url}hand").json()

    def send(self, trial, choice, **fields):
        """Vote as the page's script does, and return the outcome."""
        data = {"trial": trial, "choice": choice, **fields}
        return self.client.post(f"{self.url}vote", data, headers={"Accept": "application/json"}).json()["outcome"]

    def shown(self, card):
        """The (method, prompt number) at each place of a card."""
        for url in card["images"]:
            if url not in _identified:
                _identified[url] = identify(self.client.get(self.base + url).content)
        return [_identified[url] for url in card["images"]]

    def work(self, judge, most=None):
        """Vote as the page's script does, until the end. `judge` gives the choices for what a card shows."""
        done = 0
        while cards := self.hand()["cards"]:
            for card in cards:
                if done == most:
                    return self
                assert self.send(card["trial"], judge(self.shown(card))) == "stored"
                done += 1
        return self

    def _read(self, response):
        self.response, self.page = response, response.content.decode()
        return response
