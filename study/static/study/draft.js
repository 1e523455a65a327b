// The trial that a rater is in the middle of. It outlives a reload, so that nobody who has read the prompt is asked
// afresh what they had answered without it.

import { SEAT, VOTE_ADDRESS } from "./network.js";
import { withStorage } from "./outbox.js";

const KEY = `begun ${VOTE_ADDRESS} ${SEAT}`;

export class Draft {
  #version;
  #kept;

  // Answers hold only for the `version` of the criteria that they were given under.
  constructor(version, whenAnotherTabWrites) {
    this.#version = version;
    this.#kept = withStorage((storage) => JSON.parse(storage.getItem(KEY)));
    addEventListener("storage", ({ key, newValue }) => {
      if (key !== KEY) return;
      this.#kept = JSON.parse(newValue);
      if (this.#kept) whenAnotherTabWrites(this.#kept.trial);
    });
  }

  sheetFor(trial) {
    return this.#kept && this.#kept.trial === trial && this.#kept.version === this.#version ? this.#kept.sheet : undefined;
  }

  keep(trial, sheet) {
    this.#kept = { trial, version: this.#version, sheet };
    withStorage((storage) => storage.setItem(KEY, JSON.stringify(this.#kept)));
  }

  drop() {
    if (this.#kept) withStorage((storage) => storage.removeItem(KEY));
    this.#kept = null;
  }
}
