// Follows the service's `change` events, which come at most once a second.

import { send, withQuery } from "./api.js";

const RETRY_MS = 2000;
const FIRST_EVENT_MS = 3000;
const SILENCE_MS = 25_000; // the service sends a keep-alive every 10 s

// EventSource cannot send a header, and would put the token in an address.
async function listen(project, onchange, signal) {
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), FIRST_EVENT_MS);
  const { body } = await send("GET", withQuery("v1/changes", { project }), { signal: AbortSignal.any([signal, silence.signal]) });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part; !(part = await reader.read()).done;) {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), SILENCE_MS);
    if (part.value.includes("change")) onchange();
  }
}

// A lost connection counts as a change, so behind a proxy that holds events back the page polls.
// A hidden tab lets its connection go, since a browser has only six for each host.
export function followChanges(project, onchange, pageSignal) {
  let watching = new AbortController();
  async function follow() {
    watching.abort();
    watching = new AbortController();
    const signal = AbortSignal.any([pageSignal, watching.signal]);
    while (!signal.aborted && !document.hidden) {
      await listen(project, onchange, signal).catch(() => {}); // the page's own reads report why
      if (!signal.aborted) onchange();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  document.addEventListener("visibilitychange", follow, { signal: pageSignal });
  follow();
}
