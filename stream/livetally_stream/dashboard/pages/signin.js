// The page that asks for a token.

import { setToken } from "../api.js";
import { el } from "../dom.js";
import { field, input } from "../forms/dialog.js";
import { identify } from "../session.js";

export function signInPage(reason) {
  const problem = el("p", { class: "error", role: "alert" }, reason);
  async function onsubmit(event) {
    event.preventDefault();
    setToken(event.target.token.value.trim().replace(/[^ -~]/g, "?"));
    try {
      await identify();
      dispatchEvent(new Event("signedin"));
    } catch (error) {
      setToken(null);
      problem.textContent = error.status === 401 ? "That token is unknown or revoked." : error.message;
    }
  }
  return el("form", { id: "sign-in", class: "card stack", onsubmit },
    el("h1", {}, "Sign in"),
    field("Token", input("token", { type: "password", required: true }), "An operator makes one with: livetally token create"),
    problem,
    el("button", { class: "primary" }, "Sign in"));
}
