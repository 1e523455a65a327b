"""Studies with a practice or a survey, and a simulated rater who goes through those without JavaScript."""

from bs4 import BeautifulSoup
from django.test import Client

from tests.support.studies import METHODS, Visitor, identify, picture

PRACTISED = 101  # The prompt number of the practice's pictures.


def example(answer=1, count=2, **keys):
    """Its images are those of METHODS, in order."""
    images = [f"practice/{method}.png" for method in METHODS[:count]]
    return {"prompt": "a kite", "images": images, "answer": answer, "explanation": "See image {1}."} | keys


def write_pictures(folder, number=PRACTISED):
    (folder / "practice").mkdir(parents=True, exist_ok=True)
    for method in METHODS:
        picture(method, number).save(folder / "practice" / f"{method}.png")


class Novice(Visitor):
    def __init__(self, slug="trial"):
        super().__init__(Client(enforce_csrf_checks=True), slug)

    @property
    def soup(self):
        return BeautifulSoup(self.page, "html.parser")

    @property
    def text(self):
        main = self.soup.main
        for hidden in main.select("template, dialog"):
            hidden.decompose()
        return " ".join(main.get_text(" ").split())

    @property
    def is_practising(self):
        return bool(self.soup.select("form[action$='/practice']"))

    @property
    def is_voting(self):
        return bool(self.trial) and not self.is_practising

    def in_order(self):
        """The methods whose pictures are on the page, in order."""
        addresses = [image["src"] for image in self.soup.select(".picture img")]
        return [identify(self.client.get(address).content)[0] for address in addresses]

    def side_of(self, method):
        return ("left", "right")[self.in_order().index(method)]

    def submit(self, action, **fields):
        form = self.soup.select_one(f"form[action$='/{action}']")
        hidden = {field["name"]: field["value"] for field in form.select("input[type=hidden]")}
        self._read(self.client.post(form["action"], hidden | fields, follow=True))
        return self

    def attempt(self, choice):
        return self.submit("practice", choice=choice)

    def go_on(self):
        return self.submit("practice", next="yes")

    def practise(self, *methods):
        """Choose those methods' pictures, one in each trial."""
        for method in methods:
            self.attempt(self.side_of(method)).go_on()
        return self

    def respond(self, *given):
        """Answer the survey's questions in order, with an option's number from 0 or with text."""
        names = dict.fromkeys(field["name"] for field in self.soup.select(".survey :is([type=radio], textarea)"))
        return self.submit("survey", **{name: answer for name, answer in zip(names, given, strict=True) if answer})

    def second_tab(self):
        tab = Novice()
        tab.client, tab.url, tab.page = self.client, self.url, self.page
        return tab
