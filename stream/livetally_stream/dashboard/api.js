// Requests to the service.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export class Outage extends Error {}

const PROJECT_NAME = /^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$/;
const SILENCE_MS = 10_000;
const UNREACHABLE = "The service cannot be reached.";

export function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

// Browsers read "." and ".." as steps along the path, even if escaped. The service trims the space.
const segment = (id) => encodeURIComponent(/^\.\.?$/.test(id) ? `${id} ` : id);

// The first part is a project's name.
export function route(parts, query) {
  if (parts.length && !PROJECT_NAME.test(parts[0])) {
    throw new Refusal("A project's name is 1 to 64 letters, digits, - and _, and starts with a letter or digit.", 422);
  }
  return withQuery(["v1", "projects", ...parts.map(segment)].join("/"), query);
}

// The token lasts as long as the tab. It is never in an address, and no other page can send it.
export const hasToken = () => Boolean(sessionStorage.token);
const authorisation = () => (hasToken() ? { Authorization: `Bearer ${sessionStorage.token}` } : {});

export function setToken(token) {
  if (token) sessionStorage.token = token;
  else delete sessionStorage.token;
}

// A refusal says nothing of a token that was set after the request had left.
function failure(status, text, sentToken) {
  if (status === 401 && sentToken === sessionStorage.token) dispatchEvent(new Event("unauthorised"));
  const answer = text.startsWith("{") ? JSON.parse(text) : {};
  const cause = answer.detail ?? answer.rejected?.[0].reason ?? `The service answered ${status}.`;
  return status >= 500 ? new Outage(cause) : new Refusal(cause, status);
}

const reached = (promise) => promise.catch(() => Promise.reject(new Outage(UNREACHABLE)));

// Gives the response of a success, with its body unread.
export async function send(method, url, { body, headers, signal } = {}) {
  const sentToken = sessionStorage.token;
  const response = await reached(fetch(url, {
    method, signal,
    body: body && JSON.stringify(body),
    headers: { ...(body && { "Content-Type": "application/json" }), ...authorisation(), ...headers },
  }));
  if (method !== "GET") reading.clear(); // they may be from before this change
  if (!response.ok) throw failure(response.status, await reached(response.text()), sentToken);
  return response;
}

export async function call(method, url, options) {
  return JSON.parse((await reached((await send(method, url, options)).text())) || "{}");
}

const reading = new Map();

// Parts of a page that read the same thing at once share a request.
export function read(url) {
  if (!reading.has(url)) {
    const signal = AbortSignal.timeout(SILENCE_MS);
    reading.set(url, call("GET", url, { signal }).finally(() => reading.delete(url)));
  }
  return reading.get(url);
}

export const get = async (parts, query) => read(route(parts, query));

// A link could not carry the token.
export async function fetchFile(url) {
  const response = await send("GET", url);
  return new File([await reached(response.blob())], response.headers.get("Content-Disposition").split('"')[1]);
}

// Chromium refuses to read a file that has changed. Firefox reads the new bytes, but sends the old size with them.
async function isAsChosen(file, signal) {
  let size = 0;
  const counter = new WritableStream({ write: (bytes) => void (size += bytes.length) });
  return file.stream().pipeTo(counter, { signal }).then(() => size === file.size, () => false);
}

// Only XMLHttpRequest says how much of a body has gone.
export async function postFile(url, file, signal, onprogress) {
  const isSame = await isAsChosen(file, signal);
  signal.throwIfAborted();
  if (!isSame) throw new Refusal("The file has changed since you chose it. Choose it again.");
  return new Promise((resolve, reject) => {
    const [request, sentToken] = [new XMLHttpRequest(), sessionStorage.token];
    request.open("POST", url);
    for (const header of Object.entries(authorisation())) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onprogress?.(loaded / total);
    request.onload = () =>
      (request.status < 300 ? resolve(JSON.parse(request.response)) : reject(failure(request.status, request.response, sentToken)));
    request.onerror = request.onabort = () => reject(new Outage(UNREACHABLE));
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}
