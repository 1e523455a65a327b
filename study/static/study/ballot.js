// Takes a rater through the criteria of one trial, a press at a time.

import { listen } from "./controls.js";
import { Display } from "./display.js";
import { BLANK, isBlank, isVote, takenBack, withChoice, withPick } from "./sheet.js";
import { showPicks } from "./view.js";

// `steps` has the criteria in order. The others are what the server's form shows.
export const { steps, card: FIRST_CARD, given: FIRST_GIVEN } = JSON.parse(document.getElementById("steps").textContent);

export class Ballot {
  #page;
  #display;
  #sheet = BLANK;
  #earlierMs = 0; // Spent on this trial before a reload, a pause or an undo.

  // The page has `changed(sheet)`, `ended(choices, ms, sheet)` with the sheet that an undo should bring back, and
  // perhaps `undo()` for the trial before. If it has `broken()`, a trial whose image is missing is passed over.
  constructor(page) {
    this.#page = page;
    this.#display = new Display(page.broken);
    listen({
      answer: (choice) => (isVote([choice]) ? this.#press(withChoice(this.#sheet, choice)) : this.#end([choice])),
      pick: (image) => this.#press(withPick(this.#sheet, image, this.card.images.length)),
      undo: () => (this.isBegun ? this.#press(takenBack(this.#sheet, steps)) : page.undo?.()),
    });
  }

  get card() {
    return this.#display.card;
  }

  get isBegun() {
    return !isBlank(this.#sheet);
  }

  show(card, sheet = BLANK) {
    this.#sheet = sheet;
    this.#earlierMs = sheet.ms;
    this.#display.show(card, steps[sheet.given.length]);
    showPicks(sheet.picks);
  }

  // The same trial, as a later hand has it.
  update(card) {
    this.#display.update(card);
  }

  get #ms() {
    const { shownMs } = this.#display;
    return shownMs === null ? null : this.#earlierMs + shownMs;
  }

  #press(sheet) {
    if (sheet.given.length === steps.length) return this.#end(sheet.given);
    const isOtherStep = sheet.given.length !== this.#sheet.given.length;
    this.#sheet = { ...sheet, ms: this.#ms ?? this.#earlierMs };
    if (isOtherStep) this.#display.ask(steps[sheet.given.length]);
    showPicks(sheet.picks);
    this.#page.changed(this.#sheet);
  }

  #end(choices) {
    const ms = this.#ms;
    if (ms === null) return this.#page.broken();
    this.#page.ended(choices, ms, this.isBegun ? { ...this.#sheet, ms } : BLANK);
  }
}
