// Sets, withdraws and restores gold. A change outlasts an outage, and never replaces another
// reviewer's gold without asking.
//
// An item's gold is {value, audit}, or null if it has none. A change is {item, before, after,
// isCounted}, and is null if the reviewer chose to keep the gold that was there.

import { Outage, call, get, route } from "./api.js";
import { el } from "./dom.js";
import { summary } from "./format.js";
import { ask } from "./forms/dialog.js";
import { asGold } from "./gold_values.js";
import { pageSignal } from "./live.js";
import { text, toast } from "./parts.js";

const SLOW_MS = 2000;
const RETRY_MS = 2000;
const SILENCE_MS = 35_000; // the service itself waits 25 s for a worker

export const UNCOUNTED = "It is stored, but no worker has counted it. It will hold once one does.";
export const keptMessage = (item) => `Nothing was changed, so ${item} keeps the gold that it had.`;

export const goldOf = (settings, state) =>
  (state?.gold ? { value: asGold(settings, state, state.estimate), audit: Boolean(state.audit) } : null);

const isSame = (first, second) => JSON.stringify([first?.value, first?.audit]) === JSON.stringify([second?.value, second?.audit]);
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// A request that fails in an outage may have been stored or not, so only trying again can settle it.
async function throughOutages(attempt) {
  const signal = pageSignal();
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      if (signal.aborted) throw new Error(`${error.message} Your last change to gold may not have been stored.`);
      toast(`${error.message} Your change will be sent again, for as long as you stay on this page.`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

// Gives the items' new states, or nothing if no worker has counted the record yet. `key` makes a
// second sending harmless.
async function sendGold(project, record, key) {
  const slow = setTimeout(() => toast("Waiting for a worker to count it…"), SLOW_MS);
  const request = { body: record, headers: { "Idempotency-Key": key }, signal: AbortSignal.timeout(SILENCE_MS) };
  const { items } = await call("POST", route([project, "annotations"], { wait: true }), request).finally(() => clearTimeout(slow));
  // A resync brings accuracy on gold up to date. One comes in time anyway, so its failure is no matter.
  call("POST", route([project, "resync"])).catch(() => {});
  return items;
}

// Resolves to whether the reviewer wants to replace this gold. An auditor is not told its value.
function askToReplace({ kind }, item, { value, audit }, isBlind) {
  const shown = !isBlind && [", as “", text(summary(kind, value)), "”"];
  const words = audit
    ? ["This item has been audited", shown, ".", !isBlind && " Changing its gold takes it out of the audit."]
    : ["Someone else has set this item's gold", shown, "."];
  return new Promise((resolve) => {
    ask(`Replace the gold of ${item}?`, "Replace", el("p", {}, words), () => resolve(true)).onabort = () => resolve(false);
  });
}

// `expected` lists the gold that may be replaced without asking.
function changeGold(settings, item, wanted, expected, isBlind) {
  const { project } = settings;
  const record = { item, [wanted?.audit ? "audit" : "gold"]: true, ...(wanted ? { value: wanted.value } : { retract: true }) };
  let [before, key] = [undefined, newKey()];
  return throughOutages(async () => {
    const found = goldOf(settings, await get([project, "items", item], { wait: true }));
    if (found && ![wanted, ...expected].some((it) => isSame(it, found))) {
      if (!await askToReplace(settings, item, found, isBlind)) return null;
      [expected, before, key] = [[found], found, newKey()];
    }
    if (before === undefined) before = found; // a later attempt may find what the first one stored
    const states = await sendGold(project, record, key);
    const after = states ? goldOf(settings, states.find((state) => state.item === item)) : wanted;
    if (Boolean(after) !== Boolean(wanted)) throw new Error("A later change has overruled it.");
    return { item, before, after, isCounted: Boolean(states) };
  });
}

// `seen` is the gold that the item had when the reviewer was shown it. An audit's value is
// replaced only after asking, even so.
export const setGold = (settings, item, wanted, seen) =>
  changeGold(settings, item, wanted, seen?.audit ? [] : [seen], Boolean(wanted?.audit));

export const undoGold = (settings, { item, before, after }, { isAudit }) => changeGold(settings, item, before, [after], isAudit);

// Sets the gold of an item as it is shown, or withdraws it if the value is null. Gives a message.
export async function changeShownGold(settings, state, value) {
  const change = await setGold(settings, state.item, value === null ? null : { value, audit: false }, goldOf(settings, state));
  if (change && !change.isCounted) throw new Error(UNCOUNTED);
  return change ? (change.after ? "Gold is set." : "Gold is withdrawn.") : keptMessage(state.item);
}

async function changePair(project, { left, right, context }, fields, message) {
  const key = newKey();
  return await throughOutages(() => sendGold(project, { left, right, context, gold: true, ...fields }, key)) ? message : UNCOUNTED;
}

export const pinPair = (project, pair) => changePair(project, pair, { value: pair.value }, "Gold is set.");
export const withdrawPair = (project, pair) => changePair(project, pair, { retract: true }, "Gold is withdrawn.");
