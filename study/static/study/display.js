// Puts a card on the screen: all its images at once, or a message for as long as they do not come.

import { setTrial } from "./controls.js";
import { closeZoom } from "./dialogs.js";
import { load, startOver } from "./images.js";
import { fit } from "./layout.js";
import { retryNow } from "./network.js";
import { tell, whenPressed } from "./notices.js";
import { showCard, showForm } from "./view.js";

const SLOW_MS = 3000;
const MOST_PASSED_OVER = 2; // In a row. If no image loads, the rater must not lose their trials to it.

export class Display {
  card;
  #step;
  #images = null;
  #shownAt = null;
  #turn = 0;
  #passedOver = 0;
  #whenBroken;

  constructor(whenBroken) {
    this.#whenBroken = whenBroken;
    whenPressed("images", () => {
      startOver(this.card);
      retryNow();
      this.show(this.card, this.#step);
    });
  }

  // How long the card has been seen, or null if it has not.
  get shownMs() {
    return this.#shownAt === null ? null : Math.round(performance.now() - this.#shownAt);
  }

  async show(card, step) {
    const turn = ++this.#turn;
    this.card = card;
    this.#images = this.#shownAt = null;
    tell("images", false);
    this.ask(step);
    if (!card) return;
    const slow = setTimeout(() => turn === this.#turn && this.#complain(), SLOW_MS);
    const images = await load(card);
    clearTimeout(slow);
    if (turn !== this.#turn) return;
    if (images.includes(null)) {
      return this.#whenBroken && this.#passedOver++ < MOST_PASSED_OVER ? this.#whenBroken() : this.#complain();
    }
    this.#passedOver = 0;
    this.#images = images;
    tell("images", false);
    this.#paint();
  }

  // Another criterion, about the same card.
  ask(step) {
    this.#step = step;
    closeZoom();
    if (this.card) showForm(this.card, step);
    setTrial({});
    this.#paint();
  }

  // A page that starts by hiding the prompt comes without it, and gets it with the first hand.
  update(card) {
    const wasWaiting = this.#lacksPrompt;
    this.card = card;
    if (wasWaiting) this.#paint();
  }

  get #lacksPrompt() {
    return this.#step.prompt && this.card.prompt === null;
  }

  #complain() {
    tell("images", true);
    setTrial({ stuck: true });
  }

  #paint() {
    if (!this.#images || this.#lacksPrompt) return;
    showCard(this.card, this.#step, this.#images);
    setTrial({ painted: true });
    fit();
    scrollTo(0, 0); // Long labels make the page scroll.
    if (this.#shownAt !== null) return;
    const turn = this.#turn;
    this.#shownAt = performance.now();
    // A tab in the background draws no frames, so time starts when the images are really seen.
    requestAnimationFrame(() => {
      if (turn === this.#turn) this.#shownAt = performance.now();
    });
  }
}
