// The trials that the server dealt, less those that this browser has answered since.

import { isVote } from "./sheet.js";

// Ten trials stay in reserve for a tunnel, and one more covers the time that a refill takes.
const REFILL_AT = 11;
const REFRESH_MS = 45_000; // Asking again renews our hold, and drops trials that the researcher has withdrawn.

// The address of the image that was reported, if any. Two images go by their sides, and others by their numbers.
function reportedIn(card, [choice = ""]) {
  const place = choice.match(/^report_(.*)/)?.[1];
  return card.images[({ left: 1, right: 2 }[place] ?? place) - 1];
}

export class Hand {
  #outbox;
  #dealt;
  #dealtAt = -Infinity; // The page may come with one card only.
  #answeredSince = false;

  constructor(dealt, outbox) {
    this.#dealt = dealt;
    this.#outbox = outbox;
  }

  get upcoming() {
    const choicesFor = (card) => this.#outbox.choicesFor(card.trial);
    const reported = this.#dealt.cards.map((card) => reportedIn(card, choicesFor(card)));
    const isOpen = (card) => !choicesFor(card).length && !card.images.some((url) => reported.includes(url));
    return this.#dealt.cards.filter(isOpen);
  }

  get done() {
    const voted = this.#dealt.cards.filter((card) => isVote(this.#outbox.choicesFor(card.trial)));
    return this.#dealt.done + voted.length;
  }

  get total() {
    return this.#dealt.total;
  }

  get needsRefill() {
    const left = this.upcoming.length;
    if (!left || performance.now() - this.#dealtAt > REFRESH_MS) return true;
    return this.#answeredSince && left <= REFILL_AT && this.done + left < this.total;
  }

  // `refilled` is false for a mere look at the cards, which deals none and renews no hold.
  replace(dealt, refilled) {
    this.#dealt = dealt;
    this.#outbox.forgetSettled();
    if (!refilled) return;
    this.#dealtAt = performance.now();
    this.#answeredSince = false;
  }

  markStale() {
    this.#dealtAt = -Infinity;
  }

  answer(card, choices, ms) {
    this.#outbox.add({ trial: card.trial, choice: choices, ms });
    this.#answeredSince = true;
  }

  // The server gives the trial the next ticket, so that a late copy of the old answer cannot take the new one's place.
  // Without its card, which a reload loses, the trial comes back with the next hand. Returns the new ticket.
  undo({ trial, card, choices }) {
    this.#outbox.add({ undo: trial });
    const ticket = (BigInt(`0x${trial}`) + 1n).toString(16).padStart(trial.length, "0");
    if (!card) return ticket;
    const others = this.#dealt.cards.filter((other) => other.trial !== trial);
    const wasCounted = others.length === this.#dealt.cards.length && isVote(choices);
    const again = { ...card, trial: ticket };
    this.#dealt = { ...this.#dealt, cards: [again, ...others], done: this.#dealt.done - (wasCounted ? 1 : 0) };
    return ticket;
  }
}
