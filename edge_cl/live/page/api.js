// Requests to `run`. Addresses are relative, so that the page also works behind a proxy.

import { sleep } from "./dom.js";
import { authorization } from "./token.js";

const BUSY = 503;
const BUSY_TRIES = 20;
const UNREACHABLE = "edge-cl did not answer. Check that it is running, and try again.";

export class ApiError extends Error {
  /** `status` is that of HTTP, or 0 if no reply came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function send(method, path, query, { body, signal }) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const headers = authorization();
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  try {
    const address = `${path}?${new URLSearchParams(given)}`;
    const reply = await fetch(address, { method, headers, body, signal, cache: "no-store" });
    const isJson = reply.headers.get("Content-Type")?.includes("json");
    return [reply, await (isJson ? reply.json() : reply.blob())];
  } catch {
    throw new ApiError(UNREACHABLE, 0);
  }
}

/** The reply as JSON, or else as a Blob. `options` may have a `body` and a `signal`. */
export async function request(method, path, query = {}, options = {}) {
  for (let tries = 1; ; tries++) {
    const [reply, content] = await send(method, path, query, options);
    if (reply.ok) return content;
    if (reply.status !== BUSY || tries === BUSY_TRIES) {
      throw new ApiError(content.error ?? `${UNREACHABLE} (HTTP ${reply.status})`, reply.status);
    }
    await sleep(1000);
  }
}

export const get = (path, query, signal) => request("GET", path, query, { signal });

export const post = (path, query, body) => request("POST", path, query, { body });

/** Await `act` for each item, a few at a time, which keeps within the server's limits. */
export async function forEachFew(items, act) {
  const remaining = items[Symbol.iterator]();
  const work = async () => {
    for (const item of remaining) await act(item);
  };
  await Promise.all([work(), work(), work()]);
}
