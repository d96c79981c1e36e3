// What has been typed for each session and not yet run. No part of one draft passes to another.

import { newId } from "./location.js";
/** @import { Message } from "./types.js" */

export class Draft {
  message = "";
  /** @type {File[]} */
  files = [];
  user = "";
  /** @type {Map<string, string> | null} The text of each context field. Null until it is first filled in. */
  context = null;
  /** @type {Map<string, string>} The text of each secret's field. */
  secrets = new Map();
  /** @type {{request: string, key: string} | null} */
  #unanswered = null;

  /** @param {string} session */
  constructor(session) {
    this.session = session;
  }

  /**
   * The idempotency key to send with a message. It stays the same until the server has answered, so a
   * message whose answer was lost runs only once when it is sent again.
   * @param {Message} message
   */
  keyFor(message) {
    const files = message.files.map((file) => [file.name, file.size, file.lastModified]);
    const request = JSON.stringify({ ...message, files });
    if (this.#unanswered?.request !== request) this.#unanswered = { request, key: newId() };
    return this.#unanswered.key;
  }

  markAnswered() {
    this.#unanswered = null;
  }

  /** Notes that its session is stored, so that the next new session gets a draft of its own. */
  markStored() {
    if (drafts.get(null) === this) drafts.delete(null);
  }
}

/** @type {Map<string | null, Draft>} */
const drafts = new Map();

/** @param {string | null} session Null for the session that has yet to begin. */
export function draftFor(session) {
  const draft = drafts.get(session) ?? new Draft(session ?? newId());
  drafts.set(session, draft).set(draft.session, draft);
  return draft;
}
