// Puts a card on the screen: both images at once, or a message for as long as they do not come.

import { setPair } from "./controls.js";
import { closeZoom } from "./dialogs.js";
import { SIDES } from "./hand.js";
import { load, startOver } from "./images.js";
import { fit } from "./layout.js";
import { retryNow } from "./network.js";
import { tell, whenPressed } from "./notices.js";

const SLOW_MS = 3000;
const MOST_PASSED_OVER = 2; // In a row. If no image loads, the rater must not lose their pairs to it.

const ballot = document.getElementById("ballot");
const prompt = document.getElementById("prompt");

export class Display {
  card;
  #shownAt = null;
  #turn = 0;
  #passedOver = 0;
  #whenBroken;

  constructor(whenBroken) {
    this.#whenBroken = whenBroken;
    whenPressed("images", () => {
      startOver(this.card);
      retryNow();
      this.show(this.card);
    });
  }

  // How long the card has been seen, or null if it has not.
  get shownMs() {
    return this.#shownAt === null ? null : Math.round(performance.now() - this.#shownAt);
  }

  async show(card) {
    const turn = ++this.#turn;
    this.card = card;
    this.#shownAt = null;
    setPair({});
    tell("images", false);
    closeZoom();
    if (!card) return;
    const slow = setTimeout(() => turn === this.#turn && this.#complain(), SLOW_MS);
    const images = await load(card);
    clearTimeout(slow);
    if (turn !== this.#turn) return;
    if (images.includes(null)) return this.#passedOver++ < MOST_PASSED_OVER ? this.#whenBroken() : this.#complain();
    this.#passedOver = 0;
    this.#paint(card, images);
    this.#shownAt = performance.now();
    // A tab in the background draws no frames, so time starts when the pair is really seen.
    requestAnimationFrame(() => {
      if (turn === this.#turn) this.#shownAt = performance.now();
    });
  }

  #complain() {
    tell("images", true);
    setPair({ stuck: true });
  }

  #paint(card, images) {
    // Two cards may share an image, on either side, so every place is emptied before any is filled.
    const pictures = SIDES.map((side) => ballot.querySelector(`[data-side="${side}"] .picture`));
    for (const picture of pictures) picture.replaceChildren();
    pictures.forEach((picture, place) => {
      images[place].alt = picture.dataset.alt;
      picture.append(images[place]);
      picture.parentElement.querySelector(".zoom").href = images[place].src;
    });
    prompt.textContent = card.prompt;
    ballot.elements.trial.value = card.trial;
    ballot.parentElement.style.setProperty("--ratio", images[0].naturalWidth / images[0].naturalHeight);
    tell("images", false);
    setPair({ painted: true });
    prompt.scrollTop = 0;
    fit();
  }
}
