// Loads images ahead of their turn. A failure is tried again for as long as it may pass.

import { backOff, request } from "./network.js";

const PRELOADED = 13; // The trial that is up and all those in reserve.
const DECODED = 3;
const FIRST_PATIENCE_MS = 8000; // It doubles each time, so that a slow connection gets there in the end.

const loads = new Map(); // url -> { image: a promise, restart() }
const decodings = new WeakMap();
let wanted = [];

const urlsOf = (card) => (card.reference ? [...card.images, card.reference] : card.images);

// A card's images and then its reference, ready to paint. One that is missing or damaged for good is null.
export async function load(card) {
  const images = await Promise.all(urlsOf(card).map(fetchImage));
  await Promise.all(images.map(decode));
  return images;
}

// One card after another, so that the nearest has the whole connection.
export async function preload(cards) {
  const mine = (wanted = cards.slice(0, PRELOADED));
  const urls = mine.flatMap(urlsOf);
  for (const [url, loading] of loads) {
    if (urls.includes(url)) continue;
    loads.delete(url);
    loading.restart();
  }
  for (const [place, card] of mine.entries()) {
    await (place < DECODED ? load(card) : Promise.all(urlsOf(card).map(fetchImage)));
    if (wanted !== mine) return;
  }
}

// Gives up on the requests that hang, and on what is known of this card's failures.
export function startOver(card) {
  for (const url of urlsOf(card)) {
    const loading = loads.get(url);
    if (loading?.isBroken) loads.delete(url);
    else loading?.restart();
  }
}

// Once only, since a browser answers no sooner than its next frame. One that is short of memory refuses, or forgets,
// and decodes when it paints.
function decode(image) {
  if (image && !decodings.has(image)) decodings.set(image, image.decode().catch(() => {}));
  return decodings.get(image);
}

function fetchImage(url) {
  if (!loads.has(url)) {
    const loading = { restart: () => {} };
    loads.set(url, loading);
    loading.image = keepTrying(url, loading);
  }
  return loads.get(url).image;
}

async function keepTrying(url, loading) {
  let patience = FIRST_PATIENCE_MS;
  let address = url;
  let refusals = 0;
  for (let failures = 1; loads.get(url) === loading; failures++) {
    const image = new Image();
    image.decoding = "sync"; // No frame may have one image without the others.
    const result = await attempt(image, address, patience, loading);
    if (result === "loaded") return image;
    image.removeAttribute("src");
    if (result === "slow") patience *= 2;
    if (result !== "failed") {
      address = `${url}?${Date.now()}`; // Under the same address, the browser would wait for the request that hangs.
      continue;
    }
    if (await isAtFault(url)) refusals++;
    if (refusals === 2) break;
    await backOff(failures);
  }
  loading.isBroken = true;
  return null;
}

function attempt(image, url, patience, loading) {
  return new Promise((resolve) => {
    image.onload = () => resolve("loaded");
    image.onerror = () => resolve("failed");
    loading.restart = () => resolve("restarted");
    setTimeout(resolve, patience, "slow");
    image.src = url;
  });
}

// Being offline, or a server that is busy, is not the image's fault.
async function isAtFault(url) {
  try {
    const reply = await request(url);
    if (reply.status === 404) return true;
    if (!reply.ok || reply.headers.get("Content-Type") !== "image/jpeg") return false;
    return await createImageBitmap(await reply.blob()).then(() => false, () => true);
  } catch {
    return false;
  }
}
