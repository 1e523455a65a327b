// The vote page is an ordinary form. This adds preloading, keys and retries, by joining the modules beside it.

import { Ballot, FIRST_CARD, FIRST_GIVEN } from "./ballot.js";
import { Courier } from "./courier.js";
import { Draft } from "./draft.js";
import { Hand } from "./hand.js";
import { preload } from "./images.js";
import { post } from "./network.js";
import { tell } from "./notices.js";
import { choicesIn, Outbox } from "./outbox.js";
import { BLANK, isBlank, isVote } from "./sheet.js";

// A page that lies idle looks for a pause, or for answers given in another browser, less and less often.
const FIRST_LOOK_MS = 10_000;
const RAREST_LOOK_MS = 120_000;

const element = (id) => document.getElementById(id);
const first = JSON.parse(element("hand").textContent);

const outbox = new Outbox(() => {
  last = null;
  advance();
});
const hand = new Hand(first, outbox);
const ballot = new Ballot({ changed, ended, broken, undo });
const draft = new Draft(first.version, (trial) => {
  if (trial === ballot.card?.trial) ballot.show(ballot.card, draft.sheetFor(trial));
  advance();
});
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
  tell("paused", state === "paused");
  if (cards[0]?.trial !== ballot.card?.trial) ballot.show(cards[0], draft.sheetFor(cards[0]?.trial));
  else if (cards[0]) ballot.update(cards[0]);
  element("undo").disabled = !(last || ballot.isBegun) || state !== "open";
  if (state === "open") preload(cards);
  courier.run();
}

// The rater's side

function changed(sheet) {
  draft.keep(ballot.card.trial, sheet);
  acted();
}

function ended(choices, ms, sheet) {
  const { card } = ballot;
  hand.answer(card, choices, ms);
  last = sheet ? { trial: card.trial, card, choices, sheet } : null;
  draft.drop();
  acted();
  tell("reported", choices[0].startsWith("report_"));
}

function broken() {
  ended(["broken"], "");
}

// The trial comes back as it was before its last press.
function undo() {
  if (element("undo").disabled) return;
  const trial = hand.undo(last);
  if (last.sheet && !isBlank(last.sheet)) draft.keep(trial, last.sheet);
  last = null;
  acted();
}

function acted() {
  for (const message of ["reported", "elsewhere", "not-undone", "not-counted", "unranked", "reworded"]) tell(message, false);
  lookIn(FIRST_LOOK_MS);
  advance();
}

// The server's side

function heard(entry, { outcome, earlier }) {
  if (outcome !== "stored" || earlier || !isVote(choicesIn(entry))) hand.markStale();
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
  const dealt = await post(first.address, refill ? {} : { look: "" });
  wantsLook = false;
  if (outbox.holdsUndo) return; // This hand lacks the trial that was taken back meanwhile.
  const isChanged = dealt.cards?.length && dealt.version !== first.version;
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
  const address = new URL(first.page, location);
  if (isChanged) address.searchParams.set("message", "reworded");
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
history.replaceState(null, "", first.page); // A reload must not bring back a message about the last step.
if (FIRST_GIVEN.length) draft.keep(FIRST_CARD.trial, { ...BLANK, given: FIRST_GIVEN });
lookIn(FIRST_LOOK_MS);
advance();
document.documentElement.dataset.started = "";
