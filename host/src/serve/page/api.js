// The HTTP API, one function a route. A failure is thrown with a message that is fit to show.

import { readEvents } from "./events.js";
import { parse } from "./json.js";
import { askForToken, storedToken } from "./token.js";
/** @import { Agent, Builds, Decision, KeyChange, Message, Replayed } from "./types.js" */
/** @import { ListedRun, RunPage, Secrets, SessionPage, State } from "./types.js" */

/** The largest page of sessions or runs that the server gives. */
export const MAX_PAGE = 1000;

/** An answer with an error's status. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * A GET, or a POST if there is a body.
 * @param {string} path
 * @param {{body?: object, headers?: Record<string, string>, signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
async function request(path, options = {}) {
  const { body, signal } = options;
  const token = storedToken();
  const headers = new Headers({ accept: "application/json", ...options.headers });
  if (token) headers.set("authorization", `Bearer ${token}`);
  if (body) headers.set("content-type", "application/json");
  const init = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
  const response = await fetch(`v1/${path}`, init).catch((cause) => {
    throw new Error("Cannot reach the server. Check that it is running.", { cause });
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  if (response.status === 401) {
    const replaced = ![token, null].includes(storedToken());
    if (replaced || (await askForToken())) return request(path, options);
    throw new Refusal(401, "This server needs a bearer token, and none was given.");
  }
  const { message = `The server answered with status ${response.status}.`, help } =
    answer?.error ?? {};
  throw new Refusal(response.status, help ? `${message}; ${help}` : message);
}

/**
 * @param {string} path
 * @param {object} [body]
 */
const json = async (path, body) => parse(await (await request(path, { body })).text());

/**
 * Refuses an id that a browser would take for a step in the URL's path, however it is escaped.
 * @param {string} id
 */
function checkId(id) {
  if (id !== "." && id !== "..") return;
  throw new Refusal(400, `The id “${id}” cannot be part of a URL, so this page cannot open it.`);
}

/** @param {string[]} segments */
function under(...segments) {
  segments.forEach(checkId);
  return ["sessions", ...segments].map(encodeURIComponent).join("/");
}

/** @param {Record<string, string | number | null | undefined>} params Empty ones are left out. */
function query(params) {
  const given = Object.entries(params).filter(([, value]) => value);
  return `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @returns {Promise<Agent>} */
export const agent = () => json("tools");

/**
 * @param {{search: string, status: string, limit: number, after?: string | null}} params
 * @returns {Promise<SessionPage>}
 */
export const sessions = (params) => json(`sessions${query({ order: "latest", ...params })}`);

/** @type {(session: string, limit: number, before?: string) => Promise<RunPage>} */
export const runs = async (session, limit, before) =>
  json(under(session, "runs") + query({ limit, before }));

/** @type {(session: string) => Promise<State>} */
export const state = async (session) => json(under(session, "state"));

/** @type {(session: string, run: string, call: string) => Promise<{keys: KeyChange[]}>} */
export const callState = async (session, run, call) =>
  json(under(session, "runs", run, "calls", call, "state"));

/** @type {(session: string, id: string) => Promise<Blob>} */
export const attachment = async (session, id) =>
  (await request(under(session, "attachments", id))).blob();

/** @type {(session: string) => Promise<{cancelled: boolean}>} */
export const cancel = async (session) => json(under(session, "cancel"), {});

/** @type {(session: string, at: string, as: string) => Promise<{session: string}>} */
export const fork = async (session, at, as) => {
  checkId(as);
  return json(under(session, "fork"), { at, as });
};

/** @type {(session: string, builds: Builds) => Promise<{calls: Replayed[]}>} */
export const replay = async (session, builds) =>
  json(under(session, "replay") + query({ builds }), {});

/**
 * Starts a run with a message, or resumes one with a decision, and gives its events.
 * @param {string} session
 * @param {Message | Decision} input
 * @param {object} options
 * @param {Secrets} options.secrets
 * @param {AbortSignal} options.signal Stops the events, not the run.
 * @param {string} [options.key] A message that is sent again with the same key runs only once.
 */
export async function stream(session, input, { secrets, signal, key }) {
  const path = under(session, "message" in input ? "runs" : "resume");
  const body = "message" in input ? await withUploads(input) : input;
  const headers = { accept: "text/event-stream", ...(key && { "idempotency-key": key }) };
  return readEvents(await request(path, { body: { ...body, secrets }, headers, signal }));
}

/** @param {Message} message */
async function withUploads({ files, ...rest }) {
  const uploads = files.map(async (file) => ({ name: file.name, data: await base64Of(file) }));
  return { ...rest, attachments: await Promise.all(uploads) };
}

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`“${file.name}” cannot be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

/**
 * Answers a standalone call that waits, by repeating its request.
 * @param {ListedRun} listed
 * @param {Decision} decision
 * @param {{user?: string | null, secrets: Secrets}} caller
 */
export async function answerCall({ run, context, requested = [] }, decision, caller) {
  const [{ id, tool, args }] = requested;
  const answer = decision.approve
    ? { answering: decision.approve, approve: decision.args ?? true }
    : { answering: decision.reject, reject: decision.reason ?? "" };
  await json(under(run.session, "calls"), { id, tool, args, context, ...caller, ...answer });
}
