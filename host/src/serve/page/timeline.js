// What happened between a run's message and its outcome, in order.

import { argumentsView, CallView, isScript, unfinishedLine } from "./call.js";
import { fill, h } from "./dom.js";
import { count, dotted, totalTokens } from "./format.js";
import { disclosure } from "./widgets.js";
/** @import { Call, CallRequest, Compaction, Run, Step } from "./types.js" */

/**
 * @typedef {object} Progress All that is known of a run.
 * @property {Run} run
 * @property {string} status
 * @property {Map<string, CallRequest>} requests What was asked for, by the call's id.
 * @property {Set<string>} started The ids of the calls that are known to be in progress.
 */

export class Timeline {
  element = h("div", { class: "timeline" });

  /** @type {Map<string, HTMLElement>} Each part is made once, so that what is open stays open. */
  #parts = new Map();
  /** @type {Map<string, CallView>} */
  #calls = new Map();

  /** @param {Progress} progress */
  show(progress) {
    const { run, requests } = progress;
    /** @type {(HTMLElement | false | "" | undefined)[]} */
    const parts = [];
    for (const [index, step] of run.steps.entries()) {
      parts.push(...this.#beforeStep(run, index), ...this.#step(step, index));
      parts.push(this.#callGroup(`calls ${index}`, step.calls ?? [], progress));
    }
    parts.push(...this.#beforeStep(run, run.steps.length));
    // A run with no message has one direct call, which belongs to no step.
    const [direct] = run.message === null ? [...run.calls, ...requests.values()] : [];
    parts.push(direct && this.#callGroup("direct", [direct.id], progress));
    fill(this.element, ...parts);
  }

  /** @param {string} id */
  reveal(id) {
    for (const view of this.#calls.values()) if (view.element.isConnected) view.reveal(id);
  }

  /**
   * @param {string} key
   * @param {() => HTMLElement} make
   */
  #part(key, make) {
    const part = this.#parts.get(key) ?? make();
    this.#parts.set(key, part);
    return part;
  }

  /**
   * @param {Run} run
   * @param {number} step
   */
  #beforeStep({ compactions = [], reminders = [] }, step) {
    return [
      ...compactions.map(
        (compaction, index) =>
          compaction.before_step === step &&
          this.#part(`compaction ${index}`, () => compactionView(compaction)),
      ),
      ...reminders.map(
        ({ before_step, text }, index) =>
          before_step === step &&
          this.#part(`reminder ${index}`, () => note("Reminder", text, text)),
      ),
    ];
  }

  /**
   * @param {Step} step
   * @param {number} index
   */
  #step({ thinking, text, left_out, summary, usage }, index) {
    return [
      summary &&
        this.#part(`summary ${index}`, () =>
          note("Summary request", count(totalTokens(usage), "token")),
        ),
      left_out &&
        this.#part(`left out ${index}`, () =>
          note(
            `${count(left_out.attachments.length, "attachment")} left out`,
            left_out.reason,
            left_out.reason,
          ),
        ),
      thinking && this.#part(`thinking ${index}`, () => note("Thinking", thinking, thinking)),
      text && this.#part(`text ${index}`, () => h("p", { class: "remark" }, text)),
    ];
  }

  /**
   * @param {string} key
   * @param {string[]} ids
   * @param {Progress} progress
   */
  #callGroup(key, ids, progress) {
    const views = ids.map((id) => {
      const finished = progress.run.calls.find((call) => call.id === id);
      if (finished) return this.#finishedCall(finished, progress);
      const request = progress.requests.get(id) ?? { id };
      if (isScript(request)) return this.#unfinishedScript(id, request, progress);
      // The question that follows shows the call that waits, so alone it needs no line.
      if (progress.status === "waiting" && ids.length === 1) return undefined;
      return h("div", { class: "call" }, unfinishedLine(request, statusOf(id, progress)));
    });
    if (!views.some(Boolean)) return undefined;
    const group = this.#part(key, () => h("div", { class: "calls" }));
    fill(group, ...views);
    return group;
  }

  /**
   * @param {Call} call
   * @param {Progress} progress
   */
  #finishedCall(call, { run, requests }) {
    const view = this.#calls.get(call.id) ?? new CallView(run, call, requests.get(call.id));
    this.#calls.set(call.id, view);
    return view.element;
  }

  /**
   * A script's code, and the calls that it has made so far.
   * @param {string} id
   * @param {Partial<CallRequest>} request
   * @param {Progress} progress
   */
  #unfinishedScript(id, request, progress) {
    const { run, requests, started } = progress;
    const finished = (run.script_calls ?? []).filter((call) => call.script === id);
    const running = [...requests.values()].filter(
      (call) => started.has(call.id) && call.id.startsWith(`${id}/`),
    );
    const list = this.#part(`inner ${id}`, () => h("div", { class: "calls inner" }));
    fill(
      list,
      ...finished.map((call) => this.#finishedCall(call, progress)),
      ...running.map((call) => unfinishedLine(call, "running")),
    );
    const line = unfinishedLine({ tool: request.tool }, statusOf(id, progress));
    const code = this.#part(`code ${id}`, () =>
      h("div", { class: "inner" }, argumentsView(request)),
    );
    const view = this.#part(`script ${id}`, () => h("div", { class: "call" }));
    fill(view, line, code, list);
    return view;
  }
}

/**
 * What a call that has not finished is doing.
 * @param {string} id
 * @param {Progress} progress
 */
function statusOf(id, { run, status, started }) {
  if (started.has(id)) return "running";
  if (status !== "waiting") return "not finished";
  // A question's id may go on from its call's, as in `ID.2`, or `ID/1` for a call of a script.
  const question = run.pending?.[0]?.id ?? "";
  const waits = question === id || question.startsWith(`${id}.`) || question.startsWith(`${id}/`);
  return waits ? "waiting" : "not started";
}

/** @param {Compaction} compaction */
function compactionView({
  tokens_before,
  tokens_after,
  results_cut,
  messages_summarised,
  summary,
}) {
  const figures = dotted(
    `about ${tokens_before.toLocaleString()} → ${count(tokens_after, "token")}`,
    results_cut > 0 && `${count(results_cut, "result")} cut`,
    messages_summarised > 0 && `${count(messages_summarised, "message")} summarised`,
  );
  return note("Compaction", figures, summary);
}

/**
 * A quiet line about something that the user of the agent does not see.
 * @param {string} label
 * @param {string} preview
 * @param {string} [whole] What the line opens to show.
 */
function note(label, preview, whole) {
  const line = h("span", { class: "clip" }, h("strong", {}, label), " ", preview.slice(0, 300));
  const view = whole ? disclosure(line, () => h("p", {}, whole)) : h("div", { class: "row" }, line);
  view.classList.add("note");
  return view;
}
