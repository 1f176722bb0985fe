import { say } from "./words.js";

export const address = (path, query = {}) => `${path}?${new URLSearchParams(query)}`;

/** Throws an error whose message is for the user, with the response's `status`. */
export async function request(path, query, method = "GET", body = undefined) {
  const options = { method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Error(say("offline"));
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(typeof detail === "string" ? detail : response.statusText), { status: response.status });
}

export const ask = async (...parts) => (await request(...parts)).json();

const decoded = new Map(); // the last few pictures, by name and side

export function picture(name, side) {
  const key = `${side} ${name}`;
  const found = decoded.get(key) ?? request("picture", { name, side }).then((r) => r.blob()).then(createImageBitmap);
  found.catch(() => decoded.delete(key));
  decoded.delete(key);
  decoded.set(key, found);
  if (decoded.size > 8) decoded.delete(decoded.keys().next().value);
  return found;
}
