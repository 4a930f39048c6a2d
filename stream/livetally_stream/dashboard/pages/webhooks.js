import { call, get, route } from "../api.js";
import { el } from "../dom.js";
import { clock, count, plural } from "../format.js";
import { ask, field, input, tellSecret, tick } from "../forms/dialog.js";
import { region } from "../live.js";
import { button, card, empty, heading, muted, table, text } from "../parts.js";

const EVENTS = {
  settled: "An item settles, gets gold or is corrected",
  reopened: "An item is open again, or is deleted",
  disputed: "An item becomes disputed",
  flagged: "An annotator is flagged",
  action: "An annotator is banned, paused, let back, admitted or merged",
};
const FAILURES_LISTED = 3; // for each error
const POLL_MS = 2000; // deliveries bring no event

const timeOf = (time) => clock(Date.parse(time) / 1000);

function add(project) {
  ask("Add a webhook", "Add", [
    field("URL", input("url", { type: "url", required: true })),
    el("fieldset", {}, el("legend", {}, "Events"), Object.entries(EVENTS).map(([name, when]) =>
      el("p", {}, tick(name, el("span", {}, name, el("span", { class: "muted" }, ` · ${when}`)), { checked: true })))),
  ], async (form) => {
    const events = Object.keys(EVENTS).filter((name) => form[name]);
    if (!events.length) throw new Error("Choose at least one event.");
    const { secret } = await call("POST", route([project, "webhooks"]), { body: { url: form.url, events } });
    tellSecret("The webhook is added", "Its signing secret", secret);
  });
}

// A receiver that is down fails every event in the same way, so each error has one row.
function failuresByError(failures) {
  const rows = [...Map.groupBy(failures, (it) => it.error)].map(([error, own]) => ({ error, own }));
  const examples = (own) => own.slice(0, FAILURES_LISTED).map((it) => `${it.type} ${it.subject}`).join(", ");
  const others = (own) => own.length > FAILURES_LISTED && `, and ${count(own.length - FAILURES_LISTED)} more`;
  const next = (own) => own.map((it) => it.next_attempt_at).filter(Boolean).sort()[0];
  return table([
    { title: "Error", cell: ({ error }) => el("span", { class: "error" }, error) },
    { title: "Failing", cell: ({ own }) => [plural(own.length, "event"), el("small", { class: "muted" }, text(examples(own)), others(own))] },
    { title: "Most attempts", number: true, wide: true, cell: ({ own }) => count(Math.max(...own.map((it) => it.attempts))) },
    { title: "Next", number: true, wide: true, cell: ({ own }) => (next(own) ? timeOf(next(own)) : "None") },
  ], rows, { key: (row) => row.error });
}

function webhookCard(project, { id, url, events, state, paused_until, delivered, waiting, failures }) {
  const retry = () => call("POST", route([project, "webhooks", id, "retry"])).then(() => "They are being sent again.");
  const remove = () => ask("Remove this webhook?", "Remove", el("p", {}, text(url), " will not get the events that are waiting."),
    () => call("DELETE", route([project, "webhooks", id])).then(() => "The webhook is removed."));
  return el("section", { class: "card", "data-key": id },
    el("div", { class: "row title" }, el("h2", { class: "grow" }, text(url)),
      el("div", { class: "row" },
        failures.length > 0 && button(state === "stopped" ? "Start again" : "Retry now", retry), button("Remove", remove, { class: "danger" }))),
    state === "stopped" && el("p", { class: "error" }, "Stopped, because its receiver answered 410 Gone. Its events wait until you start it again."),
    state === "paused" && el("p", {}, `Paused until ${timeOf(paused_until)}, because its receiver asked for fewer posts.`),
    muted(`${events.join(", ")} · ${count(delivered)} delivered · ${waiting ? `up to ${count(waiting)}` : "none"} waiting`),
    failures.length > 0 && failuresByError(failures));
}

export function webhooksPage(project) {
  const render = ({ webhooks }) => (webhooks.length
    ? webhooks.map((webhook) => webhookCard(project, webhook))
    : card(null, empty("No webhooks", "One tells another system when an item settles or an annotator is flagged.")));
  return [
    heading("Webhooks", "", button("Add a webhook", () => add(project), { class: "primary" })),
    region(() => get([project, "webhooks"]), render, { poll: ({ webhooks }) => (webhooks.length ? POLL_MS : Infinity) }),
  ];
}
