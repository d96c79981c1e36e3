// Starts the inspector, opens the session that the URL names, and keeps both up to date.

import * as api from "./api.js";
import { connectComposer, focusMessage } from "./composer.js";
import { Conversation } from "./conversation.js";
import { byId, fill } from "./dom.js";
import { showFieldsFor } from "./fields.js";
import { isSame } from "./json.js";
import { sessionInUrl } from "./location.js";
import { clearProblem, showCondition } from "./notices.js";
import { pluginsView } from "./plugins.js";
import { loadSessions, pollSessions, showSessions } from "./sessions.js";
import { connectTabs } from "./tabs.js";
import { messageOf } from "./widgets.js";
/** @import { Agent } from "./types.js" */

const POLL_INTERVAL_MS = 1500;

const RELOAD_FAILED =
  "The agent's files have changed and could not be loaded, so the server still runs the agent as it was. Its log, or “toolcell check”, says why.";

const enterToken = byId("enter-token", HTMLButtonElement);

let conversation = new Conversation(sessionInUrl());
/** @type {Agent | undefined} */
let agent;

async function loadAgent() {
  const latest = await api.agent();
  if (isSame(latest, agent)) return;
  agent = latest;
  document.title = `${agent.agent} · Toolcell`;
  byId("agent", HTMLElement).textContent = agent.agent;
  fill(byId("plugins", HTMLElement), ...pluginsView(agent));
  showFieldsFor(agent);
}

/**
 * Loads something, and shows whether the page is out of date as a result.
 * @param {() => Promise<unknown>} load
 */
async function update(load) {
  try {
    await load();
    enterToken.hidden = true;
    showCondition(agent?.reload_failed ? RELOAD_FAILED : "");
  } catch (error) {
    enterToken.hidden = !(error instanceof api.Refusal && error.status === 401);
    showCondition(`${messageOf(error)} This page is not up to date.`);
    conversation.stopWaiting(error);
  }
}

function refresh() {
  clearProblem();
  return update(async () => {
    await loadAgent();
    await Promise.all([loadSessions(), conversation.refresh()]);
  });
}

async function poll() {
  // Someone who has dismissed the token's dialog is not asked again until they choose.
  if (!document.hidden && enterToken.hidden) {
    await update(async () => {
      await loadAgent();
      await Promise.all([pollSessions(), conversation.poll()]);
    });
  }
  setTimeout(poll, POLL_INTERVAL_MS);
}

function openSessionInUrl() {
  clearProblem();
  conversation.close();
  conversation = new Conversation(sessionInUrl());
  showSessions();
  if (sessionInUrl()) update(() => conversation.refresh());
}

addEventListener("hashchange", openSessionInUrl);
byId("new-session", HTMLButtonElement).addEventListener("click", () => {
  if (sessionInUrl()) history.pushState(null, "", "#");
  openSessionInUrl();
  focusMessage();
});
byId("refresh", HTMLButtonElement).addEventListener("click", refresh);
enterToken.addEventListener("click", refresh);
byId("skip", HTMLButtonElement).addEventListener("click", focusMessage);
byId("dismiss", HTMLButtonElement).addEventListener("click", () => {
  clearProblem();
  focusMessage();
});
connectTabs(byId("tabs", HTMLElement));
connectComposer({
  send: (message) => conversation.continue(message),
  cancel: () => conversation.cancel(),
});
refresh().then(() => setTimeout(poll, POLL_INTERVAL_MS));
