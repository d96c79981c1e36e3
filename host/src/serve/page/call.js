// One tool call: a line that opens to show all that is known of it.

import * as api from "./api.js";
import { attachmentsView } from "./attachments.js";
import { changesView } from "./changes.js";
import { fill, h } from "./dom.js";
import { count, dotted, duration } from "./format.js";
import { escapeUnseen, isObject, isSame, oneLine } from "./json.js";
import { badge, errorNote, facts, jsonBlock } from "./widgets.js";
/** @import { Call, CallRequest, Run } from "./types.js" */

const SCRIPT_TOOL = "run_python";

/** A call's line mentions a wait of at least this long. Its details give any wait. */
const NOTABLE_WAIT_MS = 10;

/** @param {Partial<CallRequest>} call */
function codeOf({ tool, args }) {
  const code = tool === SCRIPT_TOOL && isObject(args) && args.code;
  return typeof code === "string" ? escapeUnseen(code) : null;
}

/** @param {Partial<CallRequest>} call */
export const isScript = (call) => codeOf(call) !== null;

/** @param {Partial<CallRequest>} call */
export function argumentsView(call) {
  const code = codeOf(call);
  return code === null ? jsonBlock(call.args) : h("pre", { class: "code" }, code);
}

/** @param {Partial<CallRequest>} call Events give only the id of a call that has yet to start. */
function signature(call) {
  const args =
    call.args === undefined ? "" : (codeOf(call)?.replaceAll("\n", " ↵ ") ?? oneLine(call.args));
  return [
    call.tool ? h("code", { class: "tool" }, call.tool) : h("span", {}, "A call"),
    h("code", { class: "muted clip" }, args.slice(0, 200)),
  ];
}

/**
 * @param {Partial<CallRequest>} call
 * @param {string} status
 */
export function unfinishedLine(call, status) {
  return h("div", { class: "line" }, ...signature(call), badge(status, "plain"));
}

export class CallView {
  #run;
  #call;
  /** @type {CallRequest | undefined} What was asked for, if a hook or a person changed the arguments. */
  #original;
  #summary;
  /** @type {CallView[] | undefined} The calls of a script, once it has been opened. */
  #inner;

  /**
   * @param {Pick<Run, "session" | "run">} run
   * @param {Call} call
   * @param {CallRequest} [request]
   */
  constructor(run, call, request) {
    this.#run = run;
    this.#call = call;
    if (request && !isSame(request.args, call.args)) this.#original = request;
    const figures = dotted(
      call.calls && count(call.calls.length, "call"),
      call.attachments && count(call.attachments.length, "attachment"),
      call.waited_ms >= NOTABLE_WAIT_MS && `waited ${duration(call.waited_ms)}`,
      duration(call.ms),
    );
    this.#summary = h(
      "summary",
      { class: "line" },
      ...signature(call),
      h("span", { class: "muted" }, figures),
      this.#original && badge("edited", "plain"),
      outcome(call),
    );
    this.element = h("details", { class: "call" }, this.#summary);
    this.element.addEventListener("toggle", () => this.#showDetails());
  }

  /**
   * Opens and focuses the call with this id, if it is this one or one that this script made.
   * @param {string} id
   */
  reveal(id) {
    const isOwn = id === this.#call.id;
    if (!isOwn && !this.#call.calls?.some((inner) => inner.id === id)) return;
    this.element.open = true;
    this.#showDetails();
    if (isOwn) {
      this.#summary.focus();
      this.element.scrollIntoView({ block: "start" });
    }
    for (const inner of this.#inner ?? []) inner.reveal(id);
  }

  #showDetails() {
    if (!this.element.open) fill(this.element, this.#summary);
    else if (this.element.childElementCount === 1) this.element.append(this.#details());
  }

  #details() {
    const call = this.#call;
    this.#inner ??= call.calls?.map((inner) => new CallView(this.#run, inner));
    const inner = this.#inner?.map((view) => view.element);
    return facts({
      [isScript(call) ? "Script" : "Arguments"]: argumentsView(call),
      Requested: this.#original && argumentsView(this.#original),
      Calls: inner && h("div", { class: "calls" }, ...inner),
      Result: !call.error && jsonBlock(call.result ?? null),
      Attachments: attachmentsView(this.#run.session, call.attachments),
      Error: call.error && h("pre", { class: "failure" }, call.error.message),
      Logs: call.logs && h("pre", {}, call.logs),
      Effect: call.effect && "It may have changed something outside, which no failure undoes.",
      Waited: call.waited_ms > 0 && `${duration(call.waited_ms)}, for locks and for a cell`,
      // Each call of a script shows its own keys.
      State: !inner && this.#stateView(),
      "Call id": h("code", { class: "muted" }, call.id),
    });
  }

  #stateView() {
    const state = h("div", {}, h("span", { class: "muted" }, "Loading…"));
    api.callState(this.#run.session, this.#run.run, this.#call.id).then(
      ({ keys }) => fill(state, changesView(keys)),
      (error) => {
        const isUncommitted =
          this.#call.script && error instanceof api.Refusal && error.status === 404;
        const why = h("span", { class: "muted" }, "Its script has not committed it yet.");
        fill(state, isUncommitted ? why : errorNote(error));
      },
    );
    return state;
  }
}

/** @param {Call} call */
function outcome(call) {
  if (call.error) return badge(call.error.kind, "bad");
  return call.rolled_back ? badge("rolled back", "warn") : badge("ok", "good");
}
