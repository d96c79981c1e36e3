// A loopback server that stands in for a hosted model, in the form of OpenAI's chat completions.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * Streams `answer(request)`, which is `{thinking, text, calls, finish, usage, held}`. An answer is left
 * unfinished until its promise `held` resolves. It gives the edit that makes an agent use this model.
 */
export async function startModel(t, answer) {
  let callCount = 0;
  const server = createServer(async (request, response) => {
    const { thinking, text, calls = [], finish, usage, held } = answer(await json(request));
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const sendDelta = (delta, finish_reason) =>
      send({ choices: [{ index: 0, delta, finish_reason }] });
    response.writeHead(200, { "content-type": "text/event-stream" });
    sendDelta({ role: "assistant", reasoning_content: thinking });
    sendDelta({ content: text });
    await held;
    for (const [index, [name, args]] of calls.entries()) {
      const call = { name, arguments: JSON.stringify(args) };
      sendDelta({
        tool_calls: [{ index, id: `call_${++callCount}`, type: "function", function: call }],
      });
    }
    sendDelta({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"));
    send({ choices: [], usage });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const table = `provider = "openai"\nname = "m"\nbase_url = "http://127.0.0.1:${server.address().port}"`;
  return (agent) => agent.replace(/provider = "script"\nscript = .*/, table);
}

/** An `answer` that gives these in turn. */
export const inTurn =
  (...answers) =>
  () =>
    answers.shift();

/** A promise for an answer's `held`, and the function that lets the answer finish. */
export function hold() {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  return { held, release };
}
