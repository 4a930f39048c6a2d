// The service's routes, and the page's own addresses.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export class Outage extends Error {}

const SILENCE_MS = 10_000;

function withQuery(path, query) {
  const given = Object.entries(query ?? {}).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

// Browsers read "." and ".." as steps along the path, even if escaped. The service trims the space.
const segment = (id) => encodeURIComponent(/^\.\.?$/.test(id) ? `${id} ` : id);

export const route = (parts, query) =>
  withQuery(["v1", "projects", ...parts.map(segment)].join("/"), query);

export const address = (project, page = "overview", query = {}) =>
  withQuery(`#/${encodeURIComponent(project)}/${page}`, query);

export async function call(method, url, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  let response, text;
  try {
    response = await fetch(url, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: isJson ? { "Content-Type": "application/json" } : {},
      signal: method === "GET" ? AbortSignal.timeout(SILENCE_MS) : null,
    });
    text = await response.text();
  } catch {
    throw new Outage("The service cannot be reached.");
  }
  const isOurs = text && response.headers.get("Content-Type")?.includes("json");
  const answer = isOurs ? JSON.parse(text) : {};
  if (response.ok) return answer;
  const cause = answer.detail ?? answer.rejected?.[0].reason ?? `The service answered ${response.status}.`;
  throw response.status >= 500 ? new Outage(cause) : new Refusal(cause, response.status);
}

export const get = (parts, query) => call("GET", route(parts, query));
