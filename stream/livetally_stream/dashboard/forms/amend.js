// Changes one of a project's settings, and leaves the others as they are.

import { call, route, send } from "../api.js";

const CONFLICT = "Someone else has just changed this. Cancel, and look at their change first.";

// `seen` is the value that the user was shown, so that no one else's change is overwritten.
export async function amend(project, name, seen, value) {
  const response = await send("GET", route([project]));
  const now = await response.json();
  if (JSON.stringify(now[name]) !== JSON.stringify(seen)) throw new Error(CONFLICT);
  const { kind, classes, positive, method, options, settle } = now; // the service keeps the rest
  const body = { kind, classes, positive, method, options, settle, [name]: value };
  await call("PUT", route([project]), { body, headers: { "If-Match": response.headers.get("ETag") } })
    .catch((error) => Promise.reject(error.status === 412 ? new Error("The settings changed just then. Save again.") : error));
}
