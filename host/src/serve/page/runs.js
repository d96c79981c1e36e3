// The runs of the open session that have been loaded: the latest ones, and earlier ones on request.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { report } from "./notices.js";
import { RunView } from "./run.js";
import { keepAtEnd, pane } from "./scroll.js";
import { button } from "./widgets.js";
/** @import { RunActions } from "./run.js" */
/** @import { ListedRun, RunPage } from "./types.js" */

const PAGE_SIZE = 30;

export class RunList {
  /** @type {ListedRun[]} Oldest first. */
  all = [];
  /** @type {string | null} Where the page before them ends, if there is one. */
  earlier = null;
  element = h("div", {});

  /** @type {Map<string, RunView>} */
  #views = new Map();
  /** @type {{run: string, view: RunView} | null} A run from before them, in which a call was opened. */
  #distant = null;
  /** Whether some process is working on the session. */
  #isHeld = false;
  #more = button("Show earlier runs", () => this.#showEarlier().catch(report), "more");
  #session;
  #actions;

  /**
   * @param {string} session
   * @param {RunActions & {grew: () => void}} actions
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
    this.#distant = null;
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
   * Opens a call. If its run is not loaded, that one run is shown above those that are.
   * @param {string} run
   * @param {string} call
   */
  async reveal(run, call) {
    if (!this.#views.has(run) && this.#distant?.run !== run) {
      const listed = await this.#findEarlier(run);
      if (!listed) throw new Error("The session no longer has that call.");
      this.#distant = { run, view: new RunView(listed, this.#actions) };
      this.#distant.view.show(listed, this.#isHeld);
      this.#show([]);
    }
    (this.#views.get(run) ?? this.#distant?.view)?.reveal(call);
  }

  /** @param {string} run */
  async #findEarlier(run) {
    let before = this.earlier;
    while (before) {
      const page = await api.runs(this.#session, api.MAX_PAGE, before);
      const found = page.runs.find((listed) => listed.run.run === run);
      if (found) return found;
      before = page.earlier;
    }
  }

  async #showEarlier() {
    const before = this.earlier;
    if (!before) return;
    const page = await api.runs(this.#session, PAGE_SIZE, before);
    if (before !== this.earlier || !this.element.isConnected) return;

    const fromEnd = pane.scrollHeight - pane.scrollTop;
    this.all = [...page.runs, ...this.all];
    this.earlier = page.earlier;
    this.#show(page.runs);
    this.#actions.grew();
    pane.scrollTop = pane.scrollHeight - fromEnd;
    if (!this.earlier) pane.focus();
  }

  /** @param {ListedRun} listed */
  #viewOf(listed) {
    const view = this.#views.get(listed.run.run) ?? new RunView(listed, this.#actions);
    this.#views.set(listed.run.run, view);
    return view;
  }

  /** @param {ListedRun[]} fetched Those of the runs that have just come from the server. */
  #show(fetched) {
    for (const listed of fetched) this.#viewOf(listed).show(listed, this.#isHeld);
    this.#views = new Map(this.all.map((listed) => [listed.run.run, this.#viewOf(listed)]));
    if (this.#distant && this.#views.has(this.#distant.run)) this.#distant = null;
    const elements = [...this.#views.values()].map((view) => view.element);
    const more = this.earlier !== null && this.#more;
    fill(this.element, this.#distant?.view.element, more, ...elements);
  }
}
