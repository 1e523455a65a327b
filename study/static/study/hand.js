// The trials that the server dealt, less those that this browser has answered since.

export const SIDES = ["left", "right"];
export const VOTES = [...SIDES, "tie", "both_bad"];

// Ten trials stay in reserve for a tunnel, and one more covers the time that a refill takes.
const REFILL_AT = 11;
const REFRESH_MS = 45_000; // Asking again renews our hold, and drops pairs that the researcher has withdrawn.

export const urlsOf = (card) => SIDES.map((side) => card[side]);

export class Hand {
  #outbox;
  #dealt;
  #dealtAt = -Infinity; // The page comes with one card only.
  #answeredSince = false;

  constructor(dealt, outbox) {
    this.#dealt = dealt;
    this.#outbox = outbox;
  }

  get upcoming() {
    const reportedIn = (card) => SIDES.filter((side) => this.#outbox.choiceFor(card.trial) === `report_${side}`);
    const reported = this.#dealt.cards.flatMap((card) => reportedIn(card).map((side) => card[side]));
    const isOpen = (card) => !this.#outbox.choiceFor(card.trial) && !urlsOf(card).some((url) => reported.includes(url));
    return this.#dealt.cards.filter(isOpen);
  }

  get done() {
    const voted = this.#dealt.cards.filter((card) => VOTES.includes(this.#outbox.choiceFor(card.trial)));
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

  answer(card, choice, ms) {
    this.#outbox.add({ trial: card.trial, choice, ms });
    this.#answeredSince = true;
  }

  // The server gives the trial the next ticket, so that a late copy of the old answer cannot take the new one's place.
  // Without its card, which a reload loses, the trial comes back with the next hand.
  undo({ trial, card, choice }) {
    this.#outbox.add({ undo: trial });
    if (!card) return;
    const others = this.#dealt.cards.filter((other) => other.trial !== trial);
    const wasCounted = others.length === this.#dealt.cards.length && VOTES.includes(choice);
    const again = { ...card, trial: (BigInt(`0x${trial}`) + 1n).toString(16).padStart(trial.length, "0") };
    this.#dealt = { ...this.#dealt, cards: [again, ...others], done: this.#dealt.done - (wasCounted ? 1 : 0) };
  }
}
