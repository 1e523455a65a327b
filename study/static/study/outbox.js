// What the server has not acknowledged yet, and which answers it refused. Both outlive a reload.
// An entry is an answer, {trial, choice, ms}, or takes one back, {undo: trial}. `choice` is one or a list of them.

import { SEAT, VOTE_ADDRESS } from "./network.js";

const WAITING = `waiting ${VOTE_ADDRESS} ${SEAT} `;
const LOST = `lost ${VOTE_ADDRESS} ${SEAT} `;

export class Outbox {
  #waiting = new Map();
  #choices = new Map();
  #lost;
  #latest = 0;

  constructor(whenAnotherTabAnswers = () => {}) {
    const stored = withStorage((storage) => Object.entries(storage)) ?? [];
    const under = (prefix) => stored.filter(([key]) => key.startsWith(prefix)).map(([, value]) => JSON.parse(value));
    for (const entry of under(WAITING).sort((a, b) => a.at - b.at)) this.#keep(entry);
    this.#lost = new Set(under(LOST));
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(WAITING) || !newValue) return;
      this.#keep(JSON.parse(newValue)); // That tab may close before it can send. Sending twice does no harm.
      whenAnotherTabAnswers();
    });
  }

  get size() {
    return this.#waiting.size;
  }

  get oldest() {
    return this.#waiting.values().next().value;
  }

  get newest() {
    return [...this.#waiting.values()].at(-1);
  }

  get holdsUndo() {
    return [...this.#waiting.values()].some((entry) => entry.undo);
  }

  get lost() {
    return this.#lost.size;
  }

  // What this browser answered to a trial, unless the hand knows of it already.
  choicesFor(trial) {
    return this.#choices.get(trial) ?? [];
  }

  add(fields) {
    const entry = { ...fields, at: Math.max(Date.now(), this.#latest + 1) };
    this.#keep(entry);
    // A key for each entry, so that two tabs never overwrite each other's.
    withStorage((storage) => storage.setItem(WAITING + nameOf(entry), JSON.stringify(entry)));
  }

  settle(entry) {
    this.#waiting.delete(nameOf(entry));
    withStorage((storage) => storage.removeItem(WAITING + nameOf(entry)));
  }

  // A new hand knows better what became of the answers that were sent before it was asked for.
  forgetSettled() {
    for (const trial of this.#choices.keys()) if (!this.#waiting.has(trial)) this.#choices.delete(trial);
  }

  markLost(trial) {
    this.#lost.add(trial);
    withStorage((storage) => storage.setItem(LOST + trial, JSON.stringify(trial)));
  }

  forgetLost() {
    for (const trial of this.#lost) withStorage((storage) => storage.removeItem(LOST + trial));
    this.#lost.clear();
  }

  #keep(entry) {
    this.#latest = Math.max(this.#latest, entry.at);
    this.#waiting.set(nameOf(entry), entry);
    if (entry.trial) this.#choices.set(entry.trial, choicesIn(entry));
  }
}

export const choicesIn = (entry) => [entry.choice ?? []].flat();

function nameOf(entry) {
  return entry.trial ?? `undo ${entry.undo}`;
}

// Browsers may forbid storage. The page then still retries for as long as it is open.
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
