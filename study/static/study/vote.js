// Adds preloading, keys and retries to the vote page, which is an ordinary form without it.
"use strict";

document.documentElement.classList.add("scripted");

addEventListener("DOMContentLoaded", () => {
  const PRELOADED = 4;
  const REFILL_AT = 2;
  const REFRESH_MS = 60_000; // Asking again renews our hold, and drops pairs that the researcher has withdrawn.
  const DOUBLE_CLICK_MS = 350;
  const SIDES = ["left", "right"];
  const VOTES = [...SIDES, "tie", "both_bad"];
  const KEYS = { arrowleft: "left", arrowright: "right", e: "tie", b: "both_bad", s: "skip" };

  const element = (id) => document.getElementById(id);
  const ballot = element("ballot");
  const zoom = element("zoom");
  const button = (choice) => ballot.querySelector(`button[value="${choice}"]`);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const say = (text) => (element("status").textContent = text);

  const outbox = new Outbox(ballot.action, advance);
  const loads = new Map(); // trial -> a promise of its two decoded images
  const reported = new Set();
  let hand = JSON.parse(element("hand").textContent);
  let handAt = -Infinity;
  let handIsCurrent = false; // Nothing has been answered since it was dealt, so asking again would bring no more.
  let current; // The card that is up, or on its way.
  let shownAt = null;
  let brokenInARow = 0;
  let syncing = false;
  let retryNow = () => {};

  const upcoming = () =>
    hand.cards.filter((card) => !outbox.choiceFor(card.trial) && !SIDES.some((side) => reported.has(card[side])));

  // Showing pairs

  async function loadImage(url) {
    for (let failures = 0; failures < 3; ) {
      const image = new Image();
      image.src = url;
      try {
        await image.decode();
        return image;
      } catch {
        // Being offline is not the image's fault, so then we wait for as long as it takes.
        if (await request("/health").then(({ ok }) => ok, () => false)) failures++;
        await sleep(500);
      }
    }
    return null;
  }

  function load(card) {
    if (!loads.has(card.trial)) loads.set(card.trial, Promise.all(SIDES.map((side) => loadImage(card[side]))));
    return loads.get(card.trial);
  }

  function advance() {
    const cards = upcoming();
    const done = hand.done + hand.cards.filter((card) => VOTES.includes(outbox.choiceFor(card.trial))).length;
    element("progress").max = hand.total;
    element("progress").value = done;
    element("count").textContent = `${Math.min(done + 1, hand.total)} of ${hand.total}`;
    if (cards[0]?.trial !== current?.trial) show(cards[0]);
    // One pair after another, so that the nearest has the whole connection.
    cards.slice(0, PRELOADED).reduce((before, card) => before.then(() => load(card)), Promise.resolve());
    sync();
  }

  async function show(card) {
    loads.delete(current?.trial);
    current = card;
    setShowing(false);
    zoom.close();
    if (!card) return;
    const images = await load(card);
    if (images.includes(null)) await sleep(1000 * brokenInARow++); // If all fail, do not race through the deck.
    if (current !== card) return;
    if (images.includes(null)) return answer("broken");
    brokenInARow = 0;
    SIDES.forEach((side, index) => {
      const old = button(side).querySelector("img");
      images[index].alt = old.alt;
      old.replaceWith(images[index]);
      button(side).parentElement.querySelector(".zoom").href = card[side];
    });
    element("prompt").textContent = card.prompt;
    ballot.elements.trial.value = card.trial;
    ballot.style.setProperty("--ratio", images[0].naturalWidth / images[0].naturalHeight);
    setShowing(true);
    // A tab in the background draws no frames, so time starts when the pair is really seen.
    requestAnimationFrame(() => {
      if (current === card) shownAt = performance.now();
    });
  }

  function setShowing(showing) {
    shownAt = showing ? performance.now() : null;
    ballot.classList.toggle("showing", showing);
    setEnabled(showing);
  }

  function setEnabled(enabled) {
    for (const choice of ballot.querySelectorAll("button")) choice.setAttribute("aria-disabled", !enabled);
  }

  // Answering

  function answer(choice) {
    const ms = shownAt === null ? "" : Math.round(performance.now() - shownAt);
    outbox.add({ trial: current.trial, choice, ms });
    if (choice.startsWith("report_")) {
      reported.add(current[choice.slice("report_".length)]);
      say("Reported. You will not see that image again.");
    }
    advance();
  }

  function choose(choice) {
    if (shownAt === null || !button(choice)) return;
    say("");
    if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
      // The glow is outside the frame and brief, so that it neither hides nor favours the next image.
      const ring = (colour) => ({ boxShadow: `0 0 0 4px ${colour}` });
      button(choice).animate([ring("#f2c14e"), ring("transparent")], 280);
    }
    answer(choice);
  }

  let clickedAt = -Infinity;
  ballot.addEventListener("click", (event) => {
    const target = event.target.closest("button, .zoom");
    if (!target) return;
    event.preventDefault();
    if (target.matches(".zoom")) return enlarge(target.closest(".side").dataset.side);
    if (!event.detail) return choose(target.value); // Enter or Space
    if (performance.now() - clickedAt < DOUBLE_CLICK_MS || (event.pointerType === "mouse" && event.detail > 1)) return;
    choose(target.value);
    target.blur(); // A focus ring left on one side would favour it in the next pair.
    clickedAt = performance.now();
    sleep(0).then(() => setEnabled(false)); // After the next pair has gone up.
    sleep(DOUBLE_CLICK_MS + 1).then(() => setEnabled(shownAt !== null));
  });

  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.altKey || event.ctrlKey || event.metaKey || element("help").matches(":popover-open")) return;
    if (event.repeat) return key === "enter" && event.preventDefault();
    const choice = KEYS[key];
    if (key === "z") return zoom.open ? zoom.close() : enlarge("left");
    if (!choice) return;
    event.preventDefault();
    if (zoom.open) return SIDES.includes(choice) && enlarge(choice);
    choose(choice);
    document.activeElement.closest(".side > *, .tools > *")?.blur();
  });

  function enlarge(side) {
    if (shownAt === null) return;
    const frame = element("enlarged");
    frame.replaceChildren(button(side).querySelector("img").cloneNode());
    element("other").textContent = side === "left" ? "Show the second" : "Show the first";
    element("other").onclick = () => enlarge(side === "left" ? "right" : "left");
    if (zoom.open) return;
    zoom.showModal();
    frame.scrollTo((frame.scrollWidth - frame.clientWidth) / 2, (frame.scrollHeight - frame.clientHeight) / 2);
  }

  // Talking to the server

  function request(address, fields) {
    const post = fields && { method: "POST", body: new URLSearchParams(fields), keepalive: true };
    return fetch(address, { headers: { Accept: "application/json" }, signal: AbortSignal.timeout(15_000), ...post });
  }

  // A reply counts only if it is ours: a hotel's login page or a proxy's error must not pass for an acknowledgement.
  async function sendOldest() {
    const waiting = outbox.oldest;
    const { outcome } = await (await request(ballot.action, waiting)).json();
    if (outcome === "paused") throw new Error(outcome);
    if (!outcome) throw new Error("not acknowledged");
    outbox.settle(waiting);
    if (outcome !== "stored" || !VOTES.includes(waiting.choice)) handAt = -Infinity;
    handIsCurrent = false;
  }

  async function refill() {
    const reply = await (await request(ballot.dataset.hand, {})).json();
    if (!reply.cards && !reply.outcome) throw new Error("not a hand");
    // With no cards left and nothing unsent, the server's page says what comes next: thanks, a pause or the end.
    if (!reply.cards?.length && !outbox.size) {
      location.replace(location.pathname);
      return new Promise(() => {});
    }
    handAt = performance.now();
    handIsCurrent = true;
    if (!reply.cards) return;
    hand = reply;
    advance();
  }

  function needsCards() {
    const left = upcoming().length;
    return !left || (left <= REFILL_AT && !handIsCurrent) || performance.now() - handAt > REFRESH_MS;
  }

  async function sync() {
    if (syncing) return;
    syncing = true;
    for (let delay = 0; outbox.size || needsCards(); ) {
      try {
        if (outbox.size) await sendOldest();
        else await refill();
        if (delay) say("");
        delay = 0;
        if (!outbox.size && handIsCurrent && !upcoming().length) await sleep(500);
      } catch (error) {
        const why = error.message === "paused" ? "The study is paused." : "No connection.";
        say(`${why} Your votes are kept and will be sent.`);
        delay = Math.min(2 * delay || 300, 4000);
        await new Promise((resolve) => {
          retryNow = resolve;
          setTimeout(resolve, delay * (0.75 + Math.random() / 2));
        });
      }
    }
    syncing = false;
  }

  addEventListener("online", () => retryNow());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  setEnabled(false);
  advance();
});
