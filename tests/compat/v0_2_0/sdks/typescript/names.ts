/** `edit` takes a number, a string or a boolean too. The compiler checks this file. */

import { state } from "../../../../../guest-tools/sdk/typescript/src/index.ts";

export const edited: [number, string, boolean] = [
  state.session.edit("total", 0, (total) => total + 1),
  state.session.edit("name", "", (name) => name.trim()),
  state.session.edit("open", false, (open) => !open),
];
