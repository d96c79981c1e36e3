// Runs a session's recorded calls again, on the builds that made them or on today's, and shows what differs.

import * as api from "./api.js";
import { fill, h } from "./dom.js";
import { count, shortDigest } from "./format.js";
import { badge, button, empty, errorNote } from "./widgets.js";
/** @import { Builds, Replayed } from "./types.js" */

const ROWS_AT_ONCE = 100;

const ABOUT =
  "Runs each recorded call again on what it saw then. It uses no model or network, and changes nothing.";

export class ReplayPanel {
  element = h("div", {});

  #builds = h(
    "select",
    {},
    h("option", { value: "current" }, "The current builds"),
    h("option", { value: "recorded" }, "The builds that made the calls"),
  );
  #form = h(
    "div",
    { class: "group" },
    h("p", { class: "muted" }, ABOUT),
    h("label", {}, "Plugins to use", this.#builds),
    h(
      "div",
      {},
      button("Replay calls", () => this.#replay()),
    ),
  );
  #summary = h("div", { role: "status" });
  #rows = h("div", { class: "rows" });
  #results = h("div", { class: "group", hidden: "" }, this.#summary, this.#rows);
  #isBusy = false;
  #session;
  #reveal;

  /**
   * @param {string} session
   * @param {(run: string, call: string) => void} reveal
   */
  constructor(session, reveal) {
    this.#session = session;
    this.#reveal = reveal;
  }

  /** @param {boolean} hasCalls */
  enable(hasCalls) {
    if (hasCalls) return fill(this.element, this.#form, this.#results);
    this.#results.hidden = true;
    fill(this.element, empty("There are no calls to replay yet."));
  }

  async #replay() {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#results.hidden = false;
    fill(this.#summary, h("p", { class: "muted" }, "Replaying…"));
    fill(this.#rows);
    const builds = /** @type {Builds} */ (this.#builds.value);
    try {
      const { calls } = await api.replay(this.#session, builds);
      fill(
        this.#summary,
        h("h3", {}, tally(calls)),
        h("p", { class: "muted" }, aboutBuilds(calls, builds)),
      );
      const differs = (/** @type {Replayed} */ call) => Number(call.differences.length > 0);
      this.#addRows(
        calls.toSorted((a, b) => differs(b) - differs(a)),
        builds,
      );
    } catch (error) {
      fill(this.#summary, errorNote(error));
    }
    this.#isBusy = false;
  }

  /**
   * @param {Replayed[]} calls
   * @param {Builds} builds
   */
  #addRows(calls, builds) {
    const rows = calls.slice(0, ROWS_AT_ONCE).map((call) => this.#row(call, builds));
    this.#rows.append(...rows);
    const rest = calls.slice(ROWS_AT_ONCE);
    if (rest.length > 0) {
      const more = button(`Show more of the other ${rest.length.toLocaleString()}`, () => {
        more.remove();
        this.#addRows(rest, builds)[0].querySelector("button")?.focus();
      });
      this.#rows.append(more);
    }
    return rows;
  }

  /**
   * @param {Replayed} call
   * @param {Builds} builds
   */
  #row(call, builds) {
    const { run, id, tool, skipped, differences, recorded_build, current_build } = call;
    const compared = differences.length > 0 ? badge("different", "bad") : badge("same", "good");
    const link = button(`${tool} ${id}`, () => this.#reveal(run, id), "link clip");
    link.title = "Show this call";
    const used = builds === "current" && current_build ? current_build : recorded_build;
    return h(
      "div",
      { class: "key" },
      h(
        "div",
        { class: "row" },
        link,
        h("span", { class: "end" }, skipped === null ? compared : badge("skipped", "plain")),
      ),
      used &&
        isOutdated(call) &&
        h(
          "p",
          { class: "muted" },
          `Ran on the ${used === recorded_build ? "old" : "new"} build, ${shortDigest(used)}.`,
        ),
      skipped && h("p", { class: "muted" }, skipped),
      ...differences.map((difference) => h("pre", { class: "failure" }, difference)),
    );
  }
}

/** @param {Replayed} call */
const isOutdated = (call) => call.recorded_build !== call.current_build;

/** @param {Replayed[]} calls */
function tally(calls) {
  const skipped = calls.filter((call) => call.skipped !== null).length;
  const different = calls.filter((call) => call.differences.length > 0).length;
  return `${count(calls.length, "call")}: ${calls.length - skipped - different} same, ${different} different, ${skipped} skipped`;
}

/**
 * @param {Replayed[]} calls
 * @param {Builds} builds
 */
function aboutBuilds(calls, builds) {
  const outdated = calls.filter(isOutdated).length;
  if (outdated === 0) return "No plugin has changed since these calls were made.";
  const used =
    builds === "current"
      ? "the current builds"
      : "the old builds, so it says nothing of the current ones";
  return `${count(outdated, "call")} came from a plugin that has since changed. This replay used ${used}.`;
}
