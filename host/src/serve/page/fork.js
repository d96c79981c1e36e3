// The dialog that forks a session and opens the copy.

import * as api from "./api.js";
import { byId, fill } from "./dom.js";
import { linkTo, newId } from "./location.js";
import { errorNote } from "./widgets.js";
/** @import { Run } from "./types.js" */

const dialog = byId("fork-dialog", HTMLDialogElement);
const input = byId("fork-id", HTMLInputElement);
const problem = byId("fork-problem", HTMLElement);

/** @param {Run} run The last run to keep. */
export function askToFork(run) {
  byId("fork-form", HTMLFormElement).onsubmit = async (event) => {
    event.preventDefault();
    try {
      const { session } = await api.fork(run.session, run.run, input.value);
      dialog.close();
      location.hash = linkTo(session);
    } catch (error) {
      fill(problem, errorNote(error));
    }
  };
  fill(problem);
  input.value = newId();
  dialog.showModal();
  input.select();
}

byId("fork-close", HTMLButtonElement).addEventListener("click", () => dialog.close());
