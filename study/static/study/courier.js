// Sends the outbox in order until it is empty, and tells the rater what became of it.

import { backOff, post, VOTE_ADDRESS } from "./network.js";
import { tell, whenPressed } from "./notices.js";
import { choicesIn } from "./outbox.js";

export class Courier {
  #outbox;
  #page;
  #running = false;
  #hindrance; // Why the last job must be done again: "offline" or "paused".

  // The page may have `heard(entry, reply)`, and `nextJob()`, which gives a function to run while the outbox is empty.
  constructor(outbox, page) {
    this.#outbox = outbox;
    this.#page = page;
    this.#tellLosses();
    whenPressed("lost", () => {
      outbox.forgetLost();
      this.#tellLosses();
    });
  }

  async run() {
    if (this.#running) return this.#tellDelays();
    this.#running = true;
    let failures = 0;
    for (let job = this.#nextJob(); job; job = this.#nextJob()) {
      try {
        this.#hindrance = await job();
      } catch {
        this.#hindrance = "offline";
      }
      this.#tellDelays();
      failures = this.#hindrance ? failures + 1 : 0;
      if (failures) await backOff(failures);
    }
    this.#hindrance = undefined;
    this.#tellDelays();
    this.#running = false;
  }

  #nextJob() {
    return this.#outbox.size ? () => this.#sendOldest() : this.#page.nextJob();
  }

  async #sendOldest() {
    const entry = this.#outbox.oldest;
    const { at, ...fields } = entry;
    // By its age the server can tell whether an answer was given before voting stopped, whatever this clock says.
    const reply = await post(VOTE_ADDRESS, { ...fields, age: Math.max(Date.now() - at, 0) });
    if (reply.outcome !== "paused") this.#settle(entry, reply);
    this.#page.heard?.(entry, reply);
    return reply.outcome === "paused" ? "paused" : undefined;
  }

  #settle(entry, { outcome }) {
    this.#outbox.settle(entry);
    if (outcome === "stored" || outcome === "undone") return;
    if (entry.undo) tell("not-undone", true);
    else if (!["skip", "broken"].includes(choicesIn(entry)[0])) this.#outbox.markLost(entry.trial);
    this.#tellLosses();
  }

  #tellDelays() {
    const waiting = this.#outbox.size;
    tell("offline", this.#hindrance === "offline" && !waiting);
    tell("unsent", this.#hindrance === "offline" && waiting, waiting);
    tell("held", this.#hindrance === "paused" && waiting, waiting);
  }

  #tellLosses() {
    tell("lost", this.#outbox.lost, this.#outbox.lost);
  }
}
