// The runs of the open session that have been loaded: the latest ones, and earlier ones on request.

import * as api from "./api.js";
import { byId, fill, h } from "./dom.js";
import { report } from "./notices.js";
import { RunView } from "./run.js";
import { button } from "./widgets.js";
/** @import { Decision, ListedRun, RunPage } from "./types.js" */

const PAGE_SIZE = 30;

const pane = byId("conversation", HTMLElement);

export class RunList {
  /** @type {ListedRun[]} Oldest first. */
  all = [];
  /** @type {string | null} Where the page before them ends, if there is one. */
  earlier = null;
  element = h("div", {});

  /** @type {Map<string, RunView>} */
  #views = new Map();
  #isHeld = false;
  #more = button("Show earlier runs", () => this.#showEarlier().catch(report), "more");
  #session;
  #actions;

  /**
   * @param {string} session
   * @param {{resume: (decision: Decision) => void, grew: () => void}} actions
   */
  constructor(session, actions) {
    this.#session = session;
    this.#actions = actions;
  }

  /** Fetches the latest runs, back to the first loaded one that may have changed. */
  fetchLatest() {
    const first = this.all.findIndex(({ run }) => run.ms === null);
    const unfinished = first < 0 ? 0 : this.all.length - first;
    return api.runs(this.#session, Math.min(unfinished + PAGE_SIZE, api.MAX_PAGE));
  }

  /** @param {RunPage} page The latest runs. Loaded ones that lead up to them are kept. */
  showLatest(page) {
    const overlap = this.all.findIndex(({ run }) => run.run === page.runs[0]?.run.run);
    if (overlap <= 0) this.earlier = page.earlier;
    this.all = [...this.all.slice(0, Math.max(overlap, 0)), ...page.runs];
    this.#isHeld = page.status === "running";
    keepAtEnd(() => this.#show(page.runs));
  }

  clear() {
    this.all = [];
    this.earlier = null;
    this.#show([]);
  }

  /**
   * The view of a run that has just started or resumed.
   * @param {ListedRun} listed What to show, if the run is new.
   */
  follow(listed) {
    if (!this.#views.has(listed.run.run)) {
      this.all.push(listed);
      this.#show([]);
    }
    return this.#viewOf(listed);
  }

  /**
   * Opens a call, after loading as many earlier runs as that takes.
   * @param {string} run
   * @param {string} call
   */
  async reveal(run, call) {
    while (!this.#views.has(run) && this.earlier) await this.#loadEarlier(api.MAX_PAGE);
    this.#views.get(run)?.reveal(call);
  }

  async #showEarlier() {
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    await this.#loadEarlier(PAGE_SIZE);
    if (!this.element.isConnected) return;
    pane.scrollTop = pane.scrollHeight - fromEnd;
    if (!this.earlier) pane.focus();
  }

  /** @param {number} limit */
  async #loadEarlier(limit) {
    const before = this.earlier;
    if (!before) return;
    const page = await api.runs(this.#session, limit, before);
    if (before !== this.earlier) return;
    this.all = [...page.runs, ...this.all];
    this.earlier = page.earlier;
    this.#show(page.runs);
    this.#actions.grew();
  }

  /** @param {ListedRun} listed */
  #viewOf(listed) {
    const view = this.#views.get(listed.run.run) ?? new RunView(listed, this.#actions.resume);
    this.#views.set(listed.run.run, view);
    return view;
  }

  /** @param {ListedRun[]} fetched Those of the runs that have just come from the server. */
  #show(fetched) {
    for (const listed of fetched) this.#viewOf(listed).show(listed, this.#isHeld);
    this.#views = new Map(this.all.map((listed) => [listed.run.run, this.#viewOf(listed)]));
    const elements = [...this.#views.values()].map((view) => view.element);
    fill(this.element, this.earlier !== null && this.#more, ...elements);
  }
}

export function scrollToEnd() {
  pane.scrollTop = pane.scrollHeight;
}

/**
 * Makes a change, and scrolls to the end unless the person has scrolled away from it.
 * @param {() => void} change
 */
export function keepAtEnd(change) {
  const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  change();
  if (atEnd) scrollToEnd();
}
