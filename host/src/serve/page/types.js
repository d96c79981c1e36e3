// The shapes that the HTTP API sends. Only the type checker reads this file.

/**
 * @typedef {{kind: string, message: string}} Failure
 * @typedef {{cached_tokens: number | null, cache_write_tokens: number | null}} CacheUsage
 * @typedef {CacheUsage & {input_tokens: number, output_tokens: number}} Usage
 * @typedef {{id: string, tool: string, args: unknown}} CallRequest
 * @typedef {{value?: unknown}} Slot A key's value; empty if the key is unset.
 * @typedef {{dropped?: boolean, attempted?: Slot}} DroppedWrite
 * @typedef {DroppedWrite & {key: string, before?: Slot, after?: Slot, written: boolean}} KeyChange
 * @typedef {"recorded" | "current"} Builds
 * @typedef {{sessions: SessionInfo[], next: string | null}} SessionPage
 * @typedef {SessionInfo & {runs: ListedRun[], earlier: string | null}} RunPage
 * @typedef {{id: string, media_type: string, size: number, name?: string, unusable?: string}} Attachment
 * @typedef {{before_step: number, text: string}} Reminder
 * @typedef {Record<"session" | "user" | "app", Record<string, unknown> | null>} State
 * @typedef {{key: string, required: boolean}} ContextKey
 * @typedef {{message: string, files: File[], user?: string, context: Record<string, unknown>}} Message
 * @typedef {Record<string, string>} Secrets
 * @typedef {{approve?: string, args?: unknown, reject?: string, reason?: string}} Decision
 */

/**
 * @typedef {object} Agent
 * @property {string} agent
 * @property {ContextKey[]} context
 * @property {Tool[]} tools
 * @property {Plugin[]} plugins
 * @property {McpServer[]} mcp
 * @property {boolean} [reload_failed]
 */

/**
 * @typedef {object} SessionInfo
 * @property {string} session
 * @property {string | null} user
 * @property {"running" | "interrupted" | "waiting" | "idle"} status
 * @property {number} run_count
 * @property {string} created
 * @property {string} updated
 * @property {string} [first_message]
 */

/**
 * @typedef {object} ListedRun
 * @property {number | null} number
 * @property {Record<string, unknown>} context
 * @property {Run} run
 * @property {CallRequest[]} [requested] The calls that have not finished, or whose arguments were changed.
 * @property {string[]} [uploads] The names of the files that this page sent, until it loads the stored run.
 */

/**
 * @typedef {object} Replayed
 * @property {string} run
 * @property {string} id
 * @property {string} tool
 * @property {string} [recorded_build]
 * @property {string} [current_build]
 * @property {string | null} skipped
 * @property {string[]} differences
 */

/**
 * @typedef {object} Step
 * @property {Usage} usage
 * @property {string} [thinking]
 * @property {string} [text]
 * @property {string[]} [calls]
 * @property {boolean} [summary]
 * @property {{attachments: string[], reason: string}} [left_out]
 */

/**
 * @typedef {object} Compaction
 * @property {number} before_step
 * @property {number} tokens_before
 * @property {number} tokens_after
 * @property {number} results_cut
 * @property {number} messages_summarised
 * @property {string} [summary]
 */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} tool
 * @property {unknown} args
 * @property {unknown} [result]
 * @property {Failure} [error]
 * @property {string} logs
 * @property {boolean} effect
 * @property {Attachment[]} [attachments]
 * @property {Call[]} [calls] Those that a script made.
 * @property {string} [script] The id of the script that made it.
 * @property {boolean} [rolled_back]
 * @property {number} ms
 * @property {number} waited_ms
 */

/**
 * @typedef {object} Run
 * @property {string} session
 * @property {string} run
 * @property {"completed" | "failed" | "waiting" | "open"} status
 * @property {string | null} message
 * @property {boolean} [standalone]
 * @property {string} [shared_run]
 * @property {Attachment[]} [attachments]
 * @property {unknown} output
 * @property {Call[]} calls
 * @property {Call[]} [script_calls]
 * @property {Usage} usage
 * @property {Step[]} steps
 * @property {Reminder[]} [reminders]
 * @property {Compaction[]} [compactions]
 * @property {CallRequest[]} [pending]
 * @property {Failure} [error]
 * @property {string} started
 * @property {number | null} ms
 */

/**
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} description
 * @property {unknown} input_schema
 * @property {string[]} [reads]
 * @property {string[]} [writes]
 * @property {string[]} [origins]
 * @property {string | null} plugin
 * @property {string | null} mcp
 * @property {boolean} approve
 */

/** @typedef {{name: string, digest: string, env: string[], headers: string[]}} McpServer */

/**
 * @typedef {object} Plugin
 * @property {string} name
 * @property {string} digest
 * @property {string[]} read
 * @property {string[]} write
 * @property {string[]} http
 * @property {{guest: string, write: boolean}[]} dirs
 * @property {{origin: string, header: string, run_secrets?: string[]}[]} secrets
 * @property {string[]} env
 */

/**
 * @typedef {{name: "started", data: {session: string, run: string}}
 *   | {name: "text", data: {text: string}}
 *   | {name: "thinking", data: {text: string}}
 *   | {name: "step", data: Step}
 *   | {name: "reminder", data: Reminder}
 *   | {name: "compaction", data: Compaction}
 *   | {name: "call_started", data: CallRequest}
 *   | {name: "call_finished", data: Call}
 *   | {name: "done", data: Run}
 *   | {name: "error", data: {error: Failure}}} RunEvent
 */

export {};
