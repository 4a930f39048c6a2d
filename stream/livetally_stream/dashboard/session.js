// What the person who is signed in may do.

import { read } from "./api.js";

const SCOPES = ["read", "write", "admin"];

export let token = null;

export async function identify() {
  token = await read("v1/tokens/own");
}

// With no project, it is whether they may do it on all of them.
export const may = (scope, project = null) =>
  SCOPES.indexOf(token.scope) >= SCOPES.indexOf(scope) && [null, project].includes(token.project);
