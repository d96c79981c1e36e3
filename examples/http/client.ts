// Streams a run from `toolcell serve`, then approves a call. It needs only Node 22.18 or later.
//
//   toolcell -a examples/shop/agent.toml serve
//   node examples/http/client.ts [URL]

const server = process.argv[2] ?? "http://127.0.0.1:8700";

// The fields that this example uses; /openapi.json has them all.
interface Failure {
  error: { kind: string; message: string };
}
interface Run extends Partial<Failure> {
  status: "completed" | "failed" | "waiting";
  pending?: { id: string; tool: string }[];
}
type RunEvent =
  | { name: "text"; data: { text: string } }
  | { name: "call_finished"; data: { tool: string } & Partial<Failure> }
  | { name: "done"; data: Run }
  | { name: "error"; data: Failure }
  | { name: "started" | "step" | "call_started"; data: unknown };

/** Posts to the server, and yields each event that it answers with. */
async function* events(path: string, body: object): AsyncGenerator<RunEvent> {
  const headers = new Headers({ "Content-Type": "application/json", Accept: "text/event-stream" });
  const token = process.env.TOOLCELL_TOKEN;
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(server + path, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
  if (!response.ok || !response.body) {
    throw new Error(((await response.json()) as Failure).error.message);
  }
  let name = "";
  let unfinished = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (unfinished + chunk).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      if (line.startsWith("data:"))
        yield { name, data: JSON.parse(line.slice(5)) as unknown } as RunEvent;
    }
  }
}

/** Prints a run as it goes on, and returns it once it completes or waits. */
async function stream(path: string, body: object): Promise<Run> {
  for await (const { name, data } of events(path, body)) {
    if (name === "text") process.stdout.write(data.text);
    if (name === "call_finished") console.log(`[${data.tool}: ${data.error?.message ?? "ok"}]`);
    if (name === "error") throw new Error(data.error.message);
    if (name === "done") {
      if (data.error) throw new Error(data.error.message);
      if (data.status === "completed") console.log();
      return data;
    }
  }
  throw new Error("the stream ended before the run did");
}

const session = `/v1/sessions/${crypto.randomUUID()}`;
await stream(`${session}/runs`, { message: "Add 2 apples to my cart." });

let run = await stream(`${session}/runs`, { message: "Clear my cart." });
while (run.pending?.[0]) {
  const call = run.pending[0];
  // An application would show the tool and its arguments to a person here.
  console.log(`[approving ${call.tool}]`);
  run = await stream(`${session}/resume`, { approve: call.id });
}
