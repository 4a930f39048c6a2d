import { call, get, route } from "../api.js";
import { el } from "../dom.js";
import { clock, count } from "../format.js";
import { ask, field, input, tellSecret, tick } from "../forms/dialog.js";
import { region } from "../live.js";
import { button, card, empty, heading, muted, table, text } from "../parts.js";

const EVENTS = ["settled", "reopened", "disputed", "flagged", "action"];
const POLL_MS = 2000; // deliveries bring no event

const timeOf = (time) => clock(Date.parse(time) / 1000);

function add(project) {
  ask("Add a webhook", "Add", [
    field("URL", input("url", { type: "url", required: true })),
    el("fieldset", { class: "row" }, el("legend", {}, "Events"), EVENTS.map((name) => tick(name, name, { checked: true }))),
  ], async (form) => {
    const events = EVENTS.filter((name) => form[name]);
    if (!events.length) throw new Error("Choose at least one event.");
    const { secret } = await call("POST", route([project, "webhooks"]), { body: { url: form.url, events } });
    tellSecret("The webhook is added", "Its signing secret", secret);
  });
}

function webhookCard(project, { id, url, events, state, paused_until, delivered, waiting, failures }) {
  const retry = () => call("POST", route([project, "webhooks", id, "retry"])).then(() => "They are being sent again.");
  const remove = () => ask("Remove this webhook?", "Remove", el("p", {}, text(url), " will not get the events that are waiting."),
    () => call("DELETE", route([project, "webhooks", id])).then(() => "The webhook is removed."));
  return el("section", { class: "card", "data-key": id },
    el("div", { class: "row title" }, el("h2", { class: "grow" }, text(url)),
      failures.length > 0 && button(state === "stopped" ? "Start again" : "Retry now", retry), button("Remove", remove, { class: "danger" })),
    state === "stopped" && el("p", { class: "error" }, "Stopped, because its receiver answered 410 Gone. Its events wait until you start it again."),
    state === "paused" && el("p", {}, `Paused until ${timeOf(paused_until)}, because its receiver asked for fewer posts.`),
    muted(`${events.join(", ")} · ${count(delivered)} delivered · ${waiting ? `up to ${count(waiting)}` : "none"} waiting`),
    failures.length > 0 && table([
      { title: "Failing event", cell: (row) => text(`${row.type} ${row.subject}`) },
      { title: "Error", cell: (row) => el("span", { class: "error" }, row.error) },
      { title: "Attempts", number: true, wide: true, cell: (row) => count(row.attempts) },
      { title: "Next", number: true, wide: true, cell: (row) => (row.next_attempt_at ? timeOf(row.next_attempt_at) : "None") },
    ], failures, { key: (row) => row.id }));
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
