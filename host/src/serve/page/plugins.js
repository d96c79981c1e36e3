// Each plugin and MCP server, with what it is granted and what its tools ask for.

import { h } from "./dom.js";
import { shortDigest } from "./format.js";
import { badge, empty, facts, jsonBlock } from "./widgets.js";
/** @import { Agent, McpServer, Plugin, Tool } from "./types.js" */

/** @param {Agent} agent */
export function pluginsView({ plugins, mcp, tools }) {
  /** @param {string | null} name */
  const toolsOf = (name) =>
    tools.filter((tool) => (tool.plugin ?? tool.mcp) === name).map(toolView);
  const views = [
    ...plugins.map((plugin) => pluginView(plugin, toolsOf(plugin.name))),
    ...mcp.map((server) => serverView(server, toolsOf(server.name))),
  ];
  const builtIn = toolsOf(null);
  if (builtIn.length > 0) {
    const heading = h("header", {}, h("h3", {}, "Built in"));
    views.push(h("section", { class: "group" }, heading, h("div", { class: "calls" }, ...builtIn)));
  }
  return views.length > 0
    ? views
    : [empty("This agent has no plugins. Add one with “toolcell add”.")];
}

/**
 * @param {Plugin} plugin
 * @param {HTMLElement[]} tools
 */
function pluginView(plugin, tools) {
  const grants = facts({
    Read: names(plugin.read),
    Write: names(plugin.write),
    HTTP: names(plugin.http),
    Folders: names(
      plugin.dirs.map((dir) => `${dir.guest} (${dir.write ? "writable" : "read-only"})`),
    ),
    Secrets: names(plugin.secrets.map(({ header, origin }) => `${header} for ${origin}`)),
    Variables: names(plugin.env),
  });
  const digest = h(
    "code",
    { class: "muted end", title: plugin.digest },
    shortDigest(plugin.digest),
  );
  return h(
    "section",
    { class: "group", "aria-label": `Plugin ${plugin.name}` },
    h("header", { class: "row" }, h("h3", {}, plugin.name), digest),
    grants.hasChildNodes() ? grants : h("p", { class: "muted" }, "It is granted nothing."),
    h("div", { class: "calls" }, ...tools),
  );
}

/**
 * @param {McpServer} server
 * @param {HTMLElement[]} tools
 */
function serverView(server, tools) {
  const digest = h(
    "code",
    { class: "muted end", title: server.digest },
    shortDigest(server.digest),
  );
  return h(
    "section",
    { class: "group", "aria-label": `MCP server ${server.name}` },
    h("header", { class: "row" }, h("h3", {}, server.name), digest),
    h("p", { class: "muted" }, "This MCP server is not sandboxed, and gets no state."),
    facts({ Variables: names(server.env), Headers: names(server.headers) }),
    h("div", { class: "calls" }, ...tools),
  );
}

/** @param {Tool} tool */
function toolView(tool) {
  const name = h("code", { class: "clip" }, tool.name);
  return h(
    "details",
    { class: "call" },
    h("summary", { class: "line" }, name, tool.approve && badge("needs approval", "warn")),
    facts({
      Does: tool.description,
      Reads: names(tool.reads),
      Writes: names(tool.writes),
      Origins: names(tool.origins),
      Input: jsonBlock(tool.input_schema),
    }),
  );
}

/** @param {string[]} list */
function names(list = []) {
  return list.length > 0 && h("ul", { class: "names" }, ...list.map((name) => h("li", {}, name)));
}
