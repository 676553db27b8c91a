// Talk to the server, and hand each state with which it replies to the page.

import { byId } from "./elements.js";

const UNREACHABLE =
  "This page has lost sdulearn ask. Your answers are saved: start it again, and open the address that it prints.";

let onState = () => {};
// The reply to a poll is out of date if a change began or ended after the poll was sent.
let nChangeEvents = 0;
let nOpenChanges = 0;
let lastChange = Promise.resolve();

export function listen(listener) {
  onState = listener;
}

export function notify(message) {
  byId("notice").textContent = message;
}

// Changes reach the server in the order in which they were made. It says whether this one did.
export function change(path, body = {}) {
  nOpenChanges += 1;
  lastChange = lastChange.then(async () => {
    const headers = { "Content-Type": "application/json" };
    const state = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
    nOpenChanges -= 1;
    nChangeEvents += 1;
    if (state === null) {
      await refresh();
      return false;
    }
    notify("");
    onState(state);
    return true;
  });
  return lastChange;
}

export async function get(path) {
  await lastChange;
  return request(path);
}

export async function refresh() {
  const nEventsBefore = nChangeEvents;
  const state = await request("state");
  if (state !== null && nChangeEvents === nEventsBefore && nOpenChanges === 0) {
    if (byId("notice").textContent === UNREACHABLE) {
      notify("");
    }
    onState(state);
  }
}

async function request(path, options) {
  try {
    const response = await fetch(path, options);
    const reply = await response.json();
    if (response.ok) {
      return reply;
    }
    notify(response.status === 403 ? UNREACHABLE : reply.detail); // A new start has a new address.
  } catch {
    notify(UNREACHABLE);
  }
  return null;
}
