// One run: the message, what came of it, and the answer or what it waits for.

import { approvalView } from "./approval.js";
import { attachmentsView } from "./attachments.js";
import { fill, h } from "./dom.js";
import { askToFork } from "./fork.js";
import { dotted, duration, moment, tokens } from "./format.js";
import { oneLine } from "./json.js";
import { Timeline } from "./timeline.js";
import { button, jsonBlock, statusBadge } from "./widgets.js";
/** @import { CallRequest, Decision, ListedRun, Run, RunEvent } from "./types.js" */

/**
 * @typedef {object} RunActions
 * @property {(decision: Decision) => void} resume
 * @property {(listed: ListedRun, decision: Decision) => void} answerCall For a standalone call.
 */

export class RunView {
  #header = h("header", { class: "row" });
  #request = h("div", { class: "request" });
  #timeline = new Timeline();
  #outcome = h("div", { class: "outcome" });
  element = h("article", {}, this.#header, this.#request, this.#timeline.element, this.#outcome);

  #fork = button("Fork here", () => askToFork(this.#listed.run), "quiet end");
  /** What the model has written so far in its present step. */
  #thinking = h("p", { class: "thinking" });
  #text = h("p", { class: "answer" });
  /** @type {Map<string, CallRequest>} */
  #requests = new Map();
  /** @type {Set<string>} */
  #started = new Set();
  /** What was last shown of the stored run, so that an unchanged run is left alone. */
  #shown = "";
  #listed;
  #actions;

  /**
   * @param {ListedRun} listed
   * @param {RunActions} actions
   */
  constructor(listed, actions) {
    this.#listed = listed;
    this.#actions = actions;
    fill(this.#request, ...requestView(listed));
  }

  /**
   * @param {ListedRun} listed The run as it is stored.
   * @param {boolean} isHeld Whether some process is working on the session.
   */
  show(listed, isHeld) {
    const { run } = listed;
    const open = isHeld ? "running" : "interrupted";
    const status = run.status === "open" ? open : run.status;
    const shown = JSON.stringify([listed, status]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    if (this.#listed.uploads) fill(this.#request, ...requestView(listed));
    this.#listed = listed;
    this.#requests = new Map(listed.requested?.map((call) => [call.id, call]));
    this.#started.clear();
    this.#showHeader(status);
    this.#showTimeline(status);
    fill(this.#outcome, ...this.#outcomeOf(run, status));
  }

  /** @param {RunEvent} event What the run has just done. */
  advance({ name, data }) {
    if (name === "text") return this.#text.append(data.text);
    if (name === "thinking") return this.#thinking.append(data.text);

    const run = { ...this.#listed.run, pending: [] };
    if (name === "started") {
      this.#thinking.replaceChildren();
      this.#text.replaceChildren();
      fill(this.#outcome, this.#thinking, this.#text);
      this.#showHeader("running");
    } else if (name === "step") {
      run.steps = [...run.steps, data];
      this.#thinking.replaceChildren();
      // An answer is in no step, so it stays until the run ends.
      if (data.text || data.calls) this.#text.replaceChildren();
    } else if (name === "reminder") {
      run.reminders = [...(run.reminders ?? []), data];
    } else if (name === "compaction") {
      run.compactions = [...(run.compactions ?? []), data];
    } else if (name === "call_started") {
      if (!this.#requests.has(data.id)) this.#requests.set(data.id, data);
      this.#started.add(data.id);
    } else if (name === "call_finished") {
      this.#started.delete(data.id);
      const list = data.script ? "script_calls" : "calls";
      run[list] = [...(run[list] ?? []).filter((call) => call.id !== data.id), data];
    }
    this.#shown = "";
    this.#listed = { ...this.#listed, run };
    this.#showTimeline("running");
  }

  /** @param {string} call */
  reveal(call) {
    this.#timeline.reveal(call);
  }

  /** @param {string} status */
  #showTimeline(status) {
    const { run } = this.#listed;
    this.#timeline.show({ run, status, requests: this.#requests, started: this.#started });
  }

  /** @param {Decision} decision */
  #decide(decision) {
    if (this.#listed.run.standalone) this.#actions.answerCall(this.#listed, decision);
    else this.#actions.resume(decision);
  }

  /** @param {string} status */
  #showHeader(status) {
    const { run, number } = this.#listed;
    const name = number === null ? "Standalone call" : `Run ${number}`;
    const figures = dotted(
      moment(run.started),
      run.shared_run && `shares run ${run.shared_run}`,
      run.steps.length > 0 && tokens(run.usage),
      run.ms !== null && duration(run.ms),
    );
    this.element.setAttribute("aria-label", name);
    fill(
      this.#header,
      h("h3", { title: run.run }, name),
      h("span", { class: "muted clip", title: figures }, figures),
      status !== "completed" && statusBadge(status),
      run.ms !== null && !run.standalone && this.#fork,
    );
  }

  /**
   * @param {Run} run
   * @param {string} status
   */
  #outcomeOf({ output, error, message, pending = [] }, status) {
    if (error) return [h("p", { class: "error" }, `${error.kind}: ${error.message}`)];
    if (status === "running") return [];
    if (status === "waiting") {
      return pending.map((call) => approvalView(call, (decision) => this.#decide(decision)));
    }
    if (status === "interrupted") {
      const why = h("span", {}, "This run was interrupted, and no process is working on it.");
      const resume = button("Resume", () => this.#actions.resume({}), "end");
      return [h("div", { class: "prompt row" }, why, resume)];
    }
    // A direct call's output is its result, which the call shows.
    if (message === null) return [];
    return [typeof output === "string" ? h("p", { class: "answer" }, output) : jsonBlock(output)];
  }
}

/**
 * The message, with its attachments and context.
 * @param {ListedRun} listed
 */
function requestView({ run, context, uploads = [] }) {
  const entries = Object.entries(context).map(([key, value]) =>
    h("li", {}, `context:${key} = ${oneLine(value)}`),
  );
  const isDirect = run.message === null && !run.standalone;
  return [
    run.message && h("p", { class: "message" }, run.message),
    isDirect && h("p", { class: "muted" }, "A direct call, with no message."),
    uploads.length > 0 && h("p", { class: "note" }, `Attached: ${uploads.join(", ")}`),
    attachmentsView(run.session, run.attachments),
    entries.length > 0 && h("ul", { class: "context", "aria-label": "Context" }, ...entries),
  ];
}
