// The page that asks for a token.

import { call, setToken } from "./api.js";
import { el } from "./dom.js";
import { field } from "./parts.js";

export function signInPage(then) {
  const problem = el("p", { class: "error", role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    setToken(event.target.token.value.trim().replace(/[^ -~]/g, "?"));
    try {
      await call("GET", "v1/kinds");
      then();
    } catch (error) {
      setToken(null);
      problem.textContent = error.status === 401 ? "That token is unknown or revoked." : error.message;
    }
  }
  return el("form", { id: "sign-in", class: "card stack", onsubmit },
    el("h1", {}, "Sign in"),
    field("Token", el("input", { name: "token", type: "password", required: true, autocomplete: "off" }),
      "An operator makes one with: livetally token create"),
    problem,
    el("button", { class: "primary" }, "Sign in"));
}
