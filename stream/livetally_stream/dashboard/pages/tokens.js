import { call, get, read, setToken } from "../api.js";
import { el } from "../dom.js";
import { clock } from "../format.js";
import { ask, field, input, row, select, tellSecret, tick } from "../forms/dialog.js";
import { region } from "../live.js";
import { actions, badge, button, card, empty, heading, muted, table, text } from "../parts.js";
import { token } from "../session.js";

const SCOPES = [["read", "Read"], ["write", "Write: also send answers and gold"], ["admin", "Admin: also settings and bans"]];

// The first token closes the service, so it must be one that can make the others.
async function create() {
  const [isFirst, { projects }] = [!token.id, await get([])];
  ask("New token", "Create", [
    field("Name", input("name", { maxlength: 200 }), "A note, such as who holds it."),
    isFirst
      ? muted("From the first token on, every request needs one, from games and scripts too. This one is an admin's, and you will be signed in with it.")
      : row(field("Scope", select("scope", SCOPES)), field("Project", select("project", [["", "Every project"], ...projects.map((it) => it.project)]))),
  ], async ({ name, scope = "admin", project }) => {
    const made = await call("POST", "v1/tokens", { body: { name, scope, project: project || null } });
    if (isFirst) {
      setToken(made.token);
      dispatchEvent(new Event("signedin"));
    }
    tellSecret("The token is made", "Its secret", made.token);
  });
}

// Only an admin of every project can make tokens, so the last such token is the last way in.
function wouldLockOut(id, tokens) {
  const admins = tokens.filter((it) => it.scope === "admin" && it.project === null);
  return id === token.id && admins.every((it) => it.id === id);
}

async function revoke({ id, name }) {
  const isLast = wouldLockOut(id, (await read("v1/tokens")).tokens);
  ask(`Revoke ${name || id}?`, "Revoke", [
    el("p", {}, id === token.id ? "You are signed in with it, and will be signed out." : "Whoever holds it is refused within a second."),
    isLast && [
      el("p", { class: "warning" }, "It is the last admin token for every project. The service stays closed without it, and only "
        + "an operator of the server can then make another. To replace it, make the new one first."),
      tick("sure", "Revoke it, although that locks me out", { required: true }),
    ],
  ], () => call("DELETE", `v1/tokens/${encodeURIComponent(id)}`).then(() => "The token is revoked."));
}

const render = ({ tokens }) => card(null, tokens.length
  ? table([
    { title: "Token", cell: (it) => [text(it.name || it.id), it.id === token.id && [" ", badge("yours")]] },
    { title: "Scope", cell: (it) => it.scope },
    { title: "Project", cell: (it) => text(it.project ?? "every") },
    { title: "Made", wide: true, cell: (it) => it.created_at && clock(Date.parse(it.created_at) / 1000) },
    actions((it) => button("Revoke", () => revoke(it), { class: "quiet" })),
  ], tokens, { key: (it) => it.id })
  : empty("No tokens", !token.id && "Until there is one, anyone on this machine can do anything."));

export const tokensPage = () => [
  heading("Tokens", "", button("New token", create, { class: "primary" })),
  region(() => read("v1/tokens"), render),
];
