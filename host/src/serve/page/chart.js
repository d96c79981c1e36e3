// Tokens per run: stacked bars, and the same figures as a table.

import { h, svg } from "./dom.js";
import { count, totalTokens } from "./format.js";
import { empty, table, tableRow } from "./widgets.js";
/** @import { ListedRun } from "./types.js" */

const [WIDTH, HEIGHT] = [320, 170];
const [LEFT, TOP, BOTTOM] = [38, 8, 150];
const MAX_LABELS = 8;

/** @param {ListedRun[]} loaded */
export function chartView(loaded) {
  const runs = loaded.filter(({ number }) => number !== null);
  const most = runs.reduce((most, { run }) => Math.max(most, totalTokens(run.usage)), 0);
  if (most === 0) return [empty("No run that is shown has used tokens.")];
  const heading = h(
    "header",
    { class: "row" },
    h("h3", {}, "Tokens per run"),
    h("span", { class: "legend cached end" }, "Cached"),
    h("span", { class: "legend input" }, "Input"),
    h("span", { class: "legend output" }, "Output"),
  );
  const rows = runs.map(({ number, run: { usage } }) => {
    const cache = [usage.cached_tokens, usage.cache_write_tokens];
    const figures = [usage.input_tokens, ...cache, usage.output_tokens, totalTokens(usage)];
    return tableRow(String(number), ...figures.map((figure) => figure?.toLocaleString() ?? "–"));
  });
  const columns = ["Run", "Input", "Cache read", "Cache write", "Output", "Total"];
  const figures = table("figures", columns, rows);
  return [h("section", { class: "group" }, heading, chart(runs, most), totals(runs), figures)];
}

/** @param {ListedRun[]} runs */
function totals(runs) {
  let [input, cached, output] = [0, 0, 0];
  for (const { run } of runs) {
    input += run.usage.input_tokens;
    cached += run.usage.cached_tokens ?? 0;
    output += run.usage.output_tokens;
  }
  const which = runs[0].number === 1 ? "The session" : `The latest ${count(runs.length, "run")}`;
  const share =
    cached > 0 ? ` The cache served ${Math.round((100 * cached) / input)}% of the input.` : "";
  return h("p", { class: "muted" }, `${which} used ${count(input + output, "token")}.${share}`);
}

/**
 * @param {ListedRun[]} runs
 * @param {number} most
 */
function chart(runs, most) {
  const step = roundStep(most / 4);
  const ticks = Math.ceil(most / step);
  const scale = (BOTTOM - TOP) / (ticks * step);
  const grid = Array.from({ length: ticks + 1 }, (_, tick) => {
    const y = BOTTOM - tick * step * scale;
    const label = (tick * step).toLocaleString([], { notation: "compact" });
    const line = svg("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y });
    return svg("g", {}, line, svg("text", { x: LEFT - 6, y: y + 3, "text-anchor": "end" }, label));
  });

  const pitch = (WIDTH - LEFT) / runs.length;
  const width = Math.min(pitch * 0.7, 32);
  const labelEvery = Math.ceil(runs.length / MAX_LABELS);
  const bars = runs.map(({ number, run: { usage } }, index) => {
    const middle = LEFT + pitch * (index + 0.5);
    const x = middle - width / 2;
    const input = usage.input_tokens * scale;
    const cached = (usage.cached_tokens ?? 0) * scale;
    const output = usage.output_tokens * scale;
    return svg(
      "g",
      {},
      svg("title", {}, `Run ${number}: ${usage.input_tokens} in, ${usage.output_tokens} out`),
      svg("rect", { class: "input", x, width, y: BOTTOM - input, height: input }),
      svg("rect", { class: "cached", x, width, y: BOTTOM - cached, height: cached }),
      svg("rect", { class: "output", x, width, y: BOTTOM - input - output, height: output }),
      index % labelEvery === 0 &&
        svg("text", { x: middle, y: HEIGHT - 5, "text-anchor": "middle" }, String(number)),
    );
  });

  const label = `Tokens per run: ${count(runs.length, "run")}, the largest of ${count(most, "token")}. A table follows.`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ...grid,
    ...bars,
  );
}

/**
 * The first of 1, 2, 5, 10, 20, 50… that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
