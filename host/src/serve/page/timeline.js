// What happened between a run's message and its outcome, in order.

import { CallView, SCRIPT_TOOL, unfinishedLine } from "./call.js";
import { fill, h } from "./dom.js";
import { count, dotted, totalTokens } from "./format.js";
import { disclosure } from "./widgets.js";
/** @import { Call, CallRequest, Compaction, Run, Step } from "./types.js" */

export class Timeline {
  element = h("div", { class: "timeline" });

  /** @type {Map<string, HTMLElement>} Each part is made once, so that what is open stays open. */
  #parts = new Map();
  /** @type {Map<string, CallView>} */
  #calls = new Map();

  /**
   * @param {Run} run
   * @param {Map<string, CallRequest>} started The calls that are known to be in progress.
   * @param {string} status What the run is doing, and so what its unfinished calls are.
   */
  show(run, started, status) {
    /** @type {(HTMLElement | false | "" | undefined)[]} */
    const parts = [];
    for (const [index, step] of run.steps.entries()) {
      parts.push(...this.#beforeStep(run, index), ...this.#step(step, index));
      parts.push(this.#callGroup(`calls ${index}`, step.calls ?? [], run, started, status));
    }
    parts.push(...this.#beforeStep(run, run.steps.length));
    // A direct call belongs to no step.
    const ofSteps = new Set(run.steps.flatMap((step) => step.calls ?? []));
    const all = [...run.calls, ...(run.script_calls ?? [])].map((call) => call.script ?? call.id);
    const direct = [...new Set(all)].filter((id) => !ofSteps.has(id));
    parts.push(this.#callGroup("direct", direct, run, started, status));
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
   * @param {Run} run
   * @param {Map<string, CallRequest>} started
   * @param {string} status
   */
  #callGroup(key, ids, run, started, status) {
    if (ids.length === 0) return undefined;
    const views = ids.map((id) => {
      const finished = run.calls.find((call) => call.id === id);
      return finished
        ? this.#finishedCall(run, finished)
        : this.#unfinishedCall(id, run, started, status);
    });
    const group = this.#part(key, () => h("div", { class: "calls" }));
    fill(group, ...views);
    return group;
  }

  /**
   * @param {Run} run
   * @param {Call} call
   */
  #finishedCall(run, call) {
    const view = this.#calls.get(call.id) ?? new CallView(run, call);
    this.#calls.set(call.id, view);
    return view.element;
  }

  /**
   * @param {string} id
   * @param {Run} run
   * @param {Map<string, CallRequest>} started
   * @param {string} status
   */
  #unfinishedCall(id, run, started, status) {
    /** @param {CallRequest} call */
    const isInner = (call) => call.id.startsWith(`${id}/`);
    const inner = [
      ...(run.script_calls ?? []).filter(isInner).map((call) => this.#finishedCall(run, call)),
      ...[...started.values()].filter(isInner).map((call) => unfinishedLine(call, status)),
    ];
    const isScript = inner.length > 0 || run.pending?.some(isInner);
    // The question that follows shows the call that waits.
    if (status === "waiting" && !isScript) return undefined;

    const line =
      started.has(id) || isScript
        ? unfinishedLine(started.get(id) ?? { tool: SCRIPT_TOOL }, status)
        : unfinishedLine({}, "not finished");
    const list = this.#part(`inner ${id}`, () => h("div", { class: "calls inner" }));
    const view = this.#part(`unfinished ${id}`, () => h("div", { class: "call" }));
    fill(list, ...inner);
    fill(view, line, list);
    return view;
  }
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
 * @param {string} brief
 * @param {string} [whole] What the line opens to show.
 */
function note(label, brief, whole) {
  const line = h("span", { class: "clip" }, h("strong", {}, label), " ", brief.slice(0, 300));
  const view = whole ? disclosure(line, () => h("p", {}, whole)) : h("div", { class: "row" }, line);
  view.classList.add("note");
  return view;
}
