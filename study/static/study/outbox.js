// Answers that the server has not acknowledged yet. They outlive a reload, and other tabs hear of them.
"use strict";

class Outbox {
  #prefix;
  #waiting = new Map();
  #choices = new Map();

  constructor(address, whenAnotherTabAnswers) {
    this.#prefix = `${address} `;
    const stored = this.#withStorage((storage) => Object.entries(storage)) ?? [];
    for (const [key, value] of stored) {
      if (key.startsWith(this.#prefix)) this.#keep(JSON.parse(value));
    }
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(this.#prefix) || !newValue) return;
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

  // What this browser answered to a trial, whether or not that has been sent.
  choiceFor(trial) {
    return this.#choices.get(trial);
  }

  add(answer) {
    this.#keep(answer);
    // A key for each answer, so that two tabs never overwrite each other's.
    this.#withStorage((storage) => storage.setItem(this.#prefix + answer.trial, JSON.stringify(answer)));
  }

  settle(answer) {
    this.#waiting.delete(answer.trial);
    this.#withStorage((storage) => storage.removeItem(this.#prefix + answer.trial));
  }

  #keep(answer) {
    this.#waiting.set(answer.trial, answer);
    this.#choices.set(answer.trial, answer.choice);
  }

  // Browsers may forbid storage. The page then still retries for as long as it is open.
  #withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      return undefined;
    }
  }
}
