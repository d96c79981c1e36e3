// Reads server-sent events from a response. `EventSource` can neither POST nor send a token.

import { parse } from "./json.js";
/** @import { RunEvent } from "./types.js" */

/**
 * @param {Response} response
 * @returns {AsyncGenerator<RunEvent>}
 */
export async function* readEvents(response) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (unread + chunk.value).split(/\r?\n\r?\n/);
    unread = blocks.pop() ?? "";
    for (const block of blocks) {
      const data = field(block, "data");
      if (data) yield /** @type {RunEvent} */ ({ name: field(block, "event"), data: parse(data) });
    }
  }
}

/**
 * @param {string} block
 * @param {string} name
 */
function field(block, name) {
  const lines = block.split("\n").filter((line) => line.startsWith(`${name}:`));
  return lines.map((line) => line.slice(name.length + 1).trim()).join("\n");
}
