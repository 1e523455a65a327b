// For a page with one trial of its own, such as a practice trial: it is answered like any other, and sent as a form.

import { Ballot, FIRST_CARD } from "./ballot.js";

const form = document.getElementById("ballot");

const ballot = new Ballot({
  changed: () => (document.getElementById("undo").disabled = !ballot.isBegun),
  ended(choices) {
    for (const value of choices) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "choice", value }));
    }
    ballot.show(undefined);
    form.submit();
  },
});

addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
ballot.show(FIRST_CARD);
document.documentElement.dataset.started = "";
