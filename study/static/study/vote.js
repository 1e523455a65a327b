// The vote page is an ordinary form. This adds preloading, keys and retries, by joining the modules beside it.

import { listen } from "./controls.js";
import { Courier } from "./courier.js";
import { Display } from "./display.js";
import { Hand, VOTES } from "./hand.js";
import { preload } from "./images.js";
import { post } from "./network.js";
import { tell } from "./notices.js";
import { Outbox } from "./outbox.js";

// A page that lies idle looks for a pause, or for answers given in another browser, less and less often.
const FIRST_LOOK_MS = 10_000;
const RAREST_LOOK_MS = 120_000;

const element = (id) => document.getElementById(id);
const ballot = element("ballot");
const first = JSON.parse(element("hand").textContent);

const outbox = new Outbox(() => {
  last = null;
  advance();
});
const hand = new Hand(first, outbox);
const display = new Display(() => answer("broken"));
const courier = new Courier(outbox, { heard, nextJob });

const lastTrial = outbox.size ? outbox.newest.trial : element("undo").value;
let last = lastTrial ? { trial: lastTrial } : null; // What Undo takes back.
let state = "open";
let wantsLook = false;
let idling;

function advance() {
  const cards = state === "open" ? hand.upcoming : [];
  element("progress").max = hand.total;
  element("progress").value = hand.done;
  const number = Math.min(hand.done + 1, hand.total);
  const count = element("count");
  count.textContent = count.dataset.pattern.replace("{number}", number).replace("{total}", hand.total);
  element("undo").disabled = !last || state !== "open";
  tell("paused", state === "paused");
  if (cards[0]?.trial !== display.card?.trial) display.show(cards[0]);
  if (state === "open") preload(cards);
  courier.run();
}

// The rater's side

function answer(choice) {
  const { card, shownMs } = display;
  hand.answer(card, shownMs === null ? "broken" : choice, shownMs ?? "");
  last = shownMs === null ? null : { trial: card.trial, card, choice };
  acted();
  tell("reported", choice.startsWith("report_"));
}

function undo() {
  if (element("undo").disabled) return;
  hand.undo(last);
  last = null;
  acted();
}

function acted() {
  for (const message of ["reported", "elsewhere", "not-undone", "not-counted", "changed"]) tell(message, false);
  lookIn(FIRST_LOOK_MS);
  advance();
}

// The server's side

function heard(entry, { outcome, earlier }) {
  if (outcome !== "stored" || earlier || !VOTES.includes(entry.choice)) hand.markStale();
  if (earlier === "other") tell("elsewhere", true);
  if (outcome === "paused" || outcome === "closed") state = outcome;
  if (last && last.trial === entry.trial && (outcome !== "stored" || earlier === "other")) last = null;
  advance();
}

function nextJob() {
  if (state !== "open" || hand.needsRefill) return () => ask(true);
  return wantsLook ? () => ask(false) : null;
}

async function ask(refill) {
  const answered = hand.done;
  const dealt = await post(ballot.dataset.hand, refill ? {} : { look: "" });
  wantsLook = false;
  if (outbox.holdsUndo) return; // This hand lacks the trial that was taken back meanwhile.
  const isChanged = dealt.cards?.length && dealt.criteria !== first.criteria;
  if (isChanged || (!dealt.cards?.length && dealt.state !== "paused")) {
    // The server's page says what comes next: another question, thanks, or the end.
    if (!outbox.size) await leave(isChanged);
    return;
  }
  state = dealt.state;
  if (state === "open") hand.replace(dealt, refill);
  else hand.markStale();
  if (dealt.done > answered) last = null;
  advance();
  return state === "paused" ? "paused" : undefined;
}

function leave(isChanged) {
  state = "leaving";
  advance();
  const address = new URL(ballot.dataset.page, location);
  if (isChanged) address.searchParams.set("message", "changed");
  location.replace(address);
  return new Promise(() => {});
}

function look() {
  if (document.hidden) return;
  wantsLook = true;
  courier.run();
}

function lookIn(delay) {
  clearTimeout(idling);
  idling = setTimeout(() => {
    look();
    lookIn(Math.min(1.5 * delay, RAREST_LOOK_MS));
  }, delay);
}

addEventListener("focus", look);
addEventListener("visibilitychange", look);
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
history.replaceState(null, "", ballot.dataset.page); // A reload must not bring back a message about the last step.
listen({ answer, undo });
lookIn(FIRST_LOOK_MS);
advance();
document.documentElement.dataset.started = "";
