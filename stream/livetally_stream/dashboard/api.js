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

// The token lasts as long as the tab. It is never in an address, and no other page can send it.
export const hasToken = () => Boolean(sessionStorage.token);

export function setToken(token) {
  if (token) sessionStorage.token = token;
  else delete sessionStorage.token;
}

async function send(method, url, body, patience) {
  const isJson = body !== undefined && !(body instanceof Blob);
  try {
    const response = await fetch(url, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: {
        ...(isJson && { "Content-Type": "application/json" }),
        ...(hasToken() && { Authorization: `Bearer ${sessionStorage.token}` }),
      },
      signal: patience ? AbortSignal.timeout(patience) : null,
    });
    return [response, await response.blob()];
  } catch {
    throw new Outage("The service cannot be reached.");
  }
}

async function read(response, content) {
  const answer = content.size && content.type.includes("json") ? JSON.parse(await content.text()) : {};
  if (response.ok) return answer;
  if (response.status === 401) dispatchEvent(new Event("unauthorised"));
  const cause = answer.detail ?? answer.rejected?.[0].reason ?? `The service answered ${response.status}.`;
  throw response.status >= 500 ? new Outage(cause) : new Refusal(cause, response.status);
}

export const call = async (method, url, body) =>
  read(...(await send(method, url, body, method === "GET" && SILENCE_MS)));

// A link could not carry the token.
export async function fetchFile(url) {
  const [response, content] = await send("GET", url);
  if (!response.ok) await read(response, content);
  return new File([content], response.headers.get("Content-Disposition").split('"')[1]);
}

export const get = (parts, query) => call("GET", route(parts, query));
