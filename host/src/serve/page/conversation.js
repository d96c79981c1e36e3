// The open session: loads it, continues it, and keeps the views of it up to date.

import * as api from "./api.js";
import { chartView } from "./chart.js";
import * as composer from "./composer.js";
import { byId, fill } from "./dom.js";
import { draftFor } from "./drafts.js";
import * as fields from "./fields.js";
import { count, dotted } from "./format.js";
import { isSame } from "./json.js";
import { linkTo, sessionInUrl } from "./location.js";
import { announce, clearProblem, report } from "./notices.js";
import { ReplayPanel } from "./replay.js";
import { RunList } from "./runs.js";
import { keepAtEnd, pane, scrollToEnd } from "./scroll.js";
import { loadSessions } from "./sessions.js";
import { stateView } from "./state.js";
import { empty, messageOf } from "./widgets.js";
/** @import { RunView } from "./run.js" */
/** @import { Decision, ListedRun, Message, Run, RunPage, State } from "./types.js" */

const HINT =
  "Send a message to begin. Each tool call appears here, with the state that it changed.";

export class Conversation {
  /** @type {RunPage | null} The session as it was last loaded. */
  #page = null;
  /** @type {State | null | undefined} */
  #state;
  /** Whether the server is thought to have the session. */
  #exists;
  /** Whether this page is sending to the session. Its events then keep the view up to date. */
  #isSending = false;
  /** Whether the runs show something that a load has yet to confirm. */
  #isUnconfirmed = false;
  /** Counts loads and sends, so that an answer which one of them has overtaken is dropped. */
  #version = 0;
  #closed = new AbortController();
  #draft;
  #id;
  #runs;
  #replay;

  /** @param {string | null} id Null for a new session, which its first run stores. */
  constructor(id) {
    this.#draft = draftFor(id);
    this.#id = this.#draft.session;
    this.#exists = id !== null;
    this.#runs = new RunList(this.#id, {
      resume: (decision) => this.continue(decision),
      answerCall: (listed, decision) => this.#answerCall(listed, decision),
      grew: () => this.#showTokens(),
    });
    this.#replay = new ReplayPanel(this.#id, (run, call) =>
      this.#runs.reveal(run, call).catch((error) => this.#report(error)),
    );
    fill(byId("replay", HTMLElement), this.#replay.element);
    byId("title", HTMLElement).textContent = id ?? "New session";
    pane.classList.remove("following");
    composer.showDraft(this.#draft);
    this.#showNothing(this.#exists ? "Loading…" : HINT);
  }

  /** Stops showing the session. A run in progress goes on. */
  close() {
    this.#closed.abort();
    this.#version++;
  }

  /** Loads the session again if it has changed. */
  async poll() {
    if (!this.#exists || this.#isSending) return;
    const known = this.#page;
    // A failure is left for the load to explain.
    const latest = known && (await api.runs(this.#id, 1).catch(() => null));
    const isUnchanged = known && latest && isSame(signsOfChange(known), signsOfChange(latest));
    if ((!isUnchanged || this.#isUnconfirmed) && known === this.#page) await this.refresh();
  }

  async refresh() {
    if (!this.#isSending && sessionInUrl()) await this.#load();
  }

  /** @param {unknown} error Shown in place of a session that has yet to load. */
  stopWaiting(error) {
    if (!this.#exists || this.#page || this.#runs.all.length > 0) return;
    this.#showNothing(`This session could not be loaded. ${messageOf(error)}`);
  }

  async cancel() {
    composer.focusMessage();
    try {
      const { cancelled } = await api.cancel(this.#id);
      if (!cancelled && !this.#isSending)
        this.#report("This server has no run of this session to cancel.");
      await this.refresh();
    } catch (error) {
      this.#report(error);
    }
  }

  /** @param {Message | Decision} input */
  async continue(input) {
    if (this.#isSending) return;
    this.#isSending = true;
    this.#version++;
    clearProblem();
    composer.focusMessage();
    composer.showControls({ canSend: false, canCancel: true });
    const run = await this.#follow(input).catch((error) => this.#report(error));
    // The next poll says so if the server is away.
    const isLoaded = await this.#load().then(
      () => true,
      () => false,
    );
    this.#isSending = false;
    if (this.#closed.signal.aborted) return;

    pane.classList.remove("following");
    keepAtEnd(() => this.#showControls());
    // The host keeps no run whose first model request failed.
    const isStored = this.#runs.all.some((listed) => listed.run.run === run?.run);
    if ("message" in input && run?.error && isLoaded && !isStored) {
      composer.restoreMessage(input);
      this.#report(`${run.error.kind}: ${run.error.message}`);
    }
    loadSessions().catch(report);
  }

  /**
   * A standalone call sends no events, so polling shows its progress.
   * @param {ListedRun} listed
   * @param {Decision} decision
   */
  async #answerCall(listed, decision) {
    clearProblem();
    composer.focusMessage();
    try {
      const caller = { user: this.#page?.user, secrets: fields.givenSecrets() };
      await api.answerCall(listed, decision, caller);
      await this.refresh();
    } catch (error) {
      this.#report(error);
    }
  }

  /**
   * Sends the input and shows its events. It gives the run as it ended.
   * @param {Message | Decision} input
   */
  async #follow(input) {
    const key = "message" in input ? this.#draft.keyFor(input) : undefined;
    const options = { key, secrets: fields.givenSecrets(), signal: this.#closed.signal };
    /** @type {RunView | undefined} */
    let view;
    for await (const event of await api.stream(this.#id, input, options)) {
      if (this.#closed.signal.aborted) return;
      if (event.name === "error") throw new Error(event.data.error.message);
      if (event.name === "done") {
        const { status, output } = event.data;
        announce(`Run ${status}. ${typeof output === "string" ? output : ""}`);
        return event.data;
      }
      if (event.name === "started") view = this.#begin(event.data.run, input);
      keepAtEnd(() => view?.advance(event));
    }
    throw new Error("The connection closed before the run ended. The run itself was not stopped.");
  }

  /**
   * @param {string} run
   * @param {Message | Decision} input
   */
  #begin(run, input) {
    if ("message" in input) {
      this.#draft.markAnswered();
      composer.clearMessage(input);
    }
    this.#markStored();
    this.#isUnconfirmed = true;
    const number = (this.#page?.run_count ?? 0) + 1;
    const view = this.#runs.follow(newRun(this.#id, run, number, input));
    pane.classList.add("following");
    scrollToEnd();
    return view;
  }

  #markStored() {
    if (!sessionInUrl()) history.replaceState(null, "", linkTo(this.#id));
    this.#exists = true;
    this.#draft.markStored();
    byId("title", HTMLElement).textContent = this.#id;
    fill(pane, this.#runs.element);
  }

  async #load() {
    if (this.#closed.signal.aborted) return;
    const version = ++this.#version;
    try {
      const page = await this.#runs.fetchLatest();
      const state = await api.state(this.#id);
      if (version === this.#version) this.#show(page, state);
    } catch (error) {
      if (version !== this.#version) return;
      if (error instanceof api.Refusal && [400, 404].includes(error.status)) {
        return this.#showMissing(error);
      }
      throw error;
    }
  }

  /**
   * @param {RunPage} page
   * @param {State} state
   */
  #show(page, state) {
    this.#page = page;
    this.#isUnconfirmed = false;
    if (page.runs.length > 0) this.#markStored();
    else fill(pane, empty(HINT));
    this.#exists = true;
    const runs = page.run_count > 0 && count(page.run_count, "run");
    byId("totals", HTMLElement).textContent = dotted(page.user, runs);
    keepAtEnd(() => {
      // A session that only had state set belongs to whoever first runs on it.
      fields.showOwner(page.runs.length === 0 && page.user === null ? undefined : page.user);
      this.#runs.showLatest(page);
      fields.suggestContext(this.#latestRun()?.context ?? {});
      this.#showControls();
    });
    this.#showPanels(state);
  }

  /** @param {api.Refusal} refusal */
  #showMissing(refusal) {
    const again = "A message starts a new one with this id.";
    let why = sessionInUrl() ? `There is no such session. ${again}` : HINT;
    if (this.#page) why = `This session has been deleted. ${again}`;
    else if (this.#runs.all.length > 0) why = HINT;
    this.#page = null;
    this.#exists = false;
    this.#showNothing(refusal.status === 404 ? why : refusal.message);
    fields.showOwner(undefined);
  }

  /** @param {string} why */
  #showNothing(why) {
    this.#runs.clear();
    fill(pane, empty(why));
    byId("totals", HTMLElement).textContent = "";
    this.#showControls();
    this.#showPanels(null);
  }

  /** The conversation's latest run, if it is loaded. Standalone calls may have come after it. */
  #latestRun() {
    return this.#runs.all.findLast(({ number }) => number !== null);
  }

  #showControls() {
    const latest = this.#latestRun()?.run.status;
    const status = this.#page?.status;
    const isRunning = latest === "open" && status === "running";
    // Many standalone calls may have come since the latest run, and then only the status tells of it.
    const isLatestUnloaded = !latest && (this.#page?.run_count ?? 0) > 0;
    /** @type {"waiting" | "interrupted" | undefined} */
    let ends;
    if (latest === "open" && !isRunning) ends = "interrupted";
    if (latest === "waiting" || (isLatestUnloaded && status === "waiting")) ends = "waiting";
    // Until a session has loaded, its user and context are not known.
    const isLoading = this.#exists && !this.#page;
    composer.showControls({
      canSend: !this.#isSending && !isRunning && !isLoading,
      canCancel: this.#runs.all.some(({ run }) => run.status === "open"),
      ends,
    });
  }

  /** @param {State | null} state */
  #showPanels(state) {
    if (!isSame(state, this.#state)) fill(byId("state", HTMLElement), ...stateView(state));
    this.#state = state;
    this.#showTokens();
    this.#replay.enable(
      this.#runs.earlier !== null || this.#runs.all.some(({ run }) => run.calls.length > 0),
    );
  }

  #showTokens() {
    if (this.#closed.signal.aborted) return;
    fill(byId("tokens", HTMLElement), ...chartView(this.#runs.all));
  }

  /** @param {unknown} error */
  #report(error) {
    if (!this.#closed.signal.aborted) report(error);
  }
}

/**
 * The parts of a page of which one differs whenever the session has changed.
 * @param {RunPage} page
 */
const signsOfChange = (page) => [page.created, page.updated, page.status, page.runs.at(-1)];

/**
 * A run that has only just started, as the server would list it.
 * @param {string} session
 * @param {string} id
 * @param {number} number
 * @param {Message | Decision} input
 * @returns {ListedRun}
 */
function newRun(session, id, number, input) {
  const { message = null, context = {}, files = [] } = "message" in input ? input : {};
  /** @type {Run} */
  const run = {
    session,
    run: id,
    status: "open",
    message,
    output: null,
    calls: [],
    steps: [],
    usage: { input_tokens: 0, output_tokens: 0, cached_tokens: null, cache_write_tokens: null },
    started: new Date().toISOString(),
    ms: null,
  };
  return { number, context, run, uploads: files.map((file) => file.name) };
}
