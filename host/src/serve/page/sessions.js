// The list of sessions, latest first, with its search and its filter.

import * as api from "./api.js";
import { byId, fill, h } from "./dom.js";
import { count, dotted, moment } from "./format.js";
import { linkTo, sessionInUrl } from "./location.js";
import { report } from "./notices.js";
import { statusBadge } from "./widgets.js";
/** @import { SessionInfo } from "./types.js" */

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 200;

const list = byId("sessions", HTMLUListElement);
const search = byId("search", HTMLInputElement);
const status = byId("status", HTMLSelectElement);
const none = byId("no-sessions", HTMLElement);
const more = byId("more-sessions", HTMLButtonElement);

/** @type {SessionInfo[]} */
let sessions = [];
/** @type {string | null} */
let next = null;
/** Counts requests, so that an answer which a later one has overtaken is dropped. */
let version = 0;
let requestsInFlight = 0;
/** @type {Map<string, {item: HTMLElement, link: HTMLAnchorElement, shown: string}>} */
let rows = new Map();

const isFiltered = () => search.value.trim() !== "" || status.value !== "";

/**
 * @param {number} limit
 * @param {string | null} after Null replaces the list.
 */
async function load(limit, after) {
  const own = ++version;
  requestsInFlight++;
  const params = { search: search.value.trim(), status: status.value, limit, after };
  const page = await api.sessions(params).finally(() => requestsInFlight--);
  if (own !== version) return;
  sessions = after === null ? page.sessions : [...sessions, ...page.sessions];
  next = page.next;
  showSessions();

  more.hidden = next === null;
  more.textContent = isFiltered() ? "Search older sessions" : "Load more sessions";
  none.hidden = sessions.length > 0;
  const noMatch = next === null ? "No session matches." : "No recent session matches.";
  none.textContent = isFiltered() ? noMatch : "No sessions yet.";
}

/** Loads as many sessions as are shown again. */
export const loadSessions = () =>
  load(Math.min(Math.max(sessions.length, PAGE_SIZE), api.MAX_PAGE), null);

/** Keeps the list up to date, unless that would repeat a search or drop some of a long list. */
export async function pollSessions() {
  if (!isFiltered() && requestsInFlight === 0 && sessions.length <= api.MAX_PAGE)
    await loadSessions();
}

export function showSessions() {
  const focused = links().find((link) => link === document.activeElement);
  rows = new Map(sessions.map((info) => [info.session, rowOf(info)]));
  fill(list, ...[...rows.values()].map((row) => row.item));
  // Moving a row takes the focus from it.
  if (focused) (focused.isConnected ? focused : search).focus({ preventScroll: true });
  setTabStop(focused?.isConnected ? focused : (rows.get(sessionInUrl() ?? "")?.link ?? links()[0]));
}

const links = () => [...list.querySelectorAll("a")];

/** @param {HTMLElement | undefined} stop The one link that Tab stops at. The arrow keys reach the rest. */
function setTabStop(stop) {
  for (const link of links()) link.tabIndex = link === stop ? 0 : -1;
}

/** @param {SessionInfo} info */
function rowOf(info) {
  const { session, user, status, run_count, updated, first_message } = info;
  const link = rows.get(session)?.link ?? h("a", { href: linkTo(session), title: session });
  const item = rows.get(session)?.item ?? h("li", {}, link);
  link.setAttribute("aria-current", String(session === sessionInUrl()));
  const shown = JSON.stringify(info);
  if (shown !== rows.get(session)?.shown) {
    const title = h("span", { class: "clip title" }, first_message?.trim() || session);
    const figures = dotted(moment(updated), run_count > 0 && count(run_count, "run"), user);
    link.replaceChildren(
      h("span", { class: "row" }, title, status !== "idle" ? statusBadge(status) : null),
      h(
        "span",
        { class: "row muted" },
        h("span", { class: "clip figures" }, figures),
        h("code", { class: "clip end" }, session),
      ),
    );
  }
  return { item, link, shown };
}

list.addEventListener("keydown", (event) => {
  const all = links();
  const index = all.findIndex((link) => link === event.target);
  const moves = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: all.length - 1 };
  const target = all[new Map(Object.entries(moves)).get(event.key) ?? -1];
  if (!target) return;
  event.preventDefault();
  setTabStop(target);
  target.focus();
});

more.addEventListener("click", () => {
  const shown = sessions.length;
  load(PAGE_SIZE, next).then(() => {
    if (more.hidden) (links()[shown] ?? search).focus();
  }, report);
});

const loadFirstPage = () => load(PAGE_SIZE, null).catch(report);
let typing = 0;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(loadFirstPage, TYPING_PAUSE_MS);
});
status.addEventListener("change", loadFirstPage);
