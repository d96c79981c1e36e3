// The bearer token: asked for when the server wants one, and kept for as long as the tab is open.

import { byId } from "./dom.js";

const KEY = "toolcell-token";
const dialog = byId("token-dialog", HTMLDialogElement);
const input = byId("token", HTMLInputElement);

/** @type {Promise<boolean> | undefined} */
let asking;

export const storedToken = () => sessionStorage.getItem(KEY);

/** Resolves to whether a token was given. Requests that are refused together share one prompt. */
export function askForToken() {
  asking ??= new Promise((resolve) => {
    byId("token-refused", HTMLElement).hidden = storedToken() === null;
    sessionStorage.removeItem(KEY);
    dialog.onclose = () => {
      asking = undefined;
      input.value = "";
      resolve(storedToken() !== null);
    };
    dialog.showModal();
  });
  return asking;
}

byId("token-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(KEY, input.value.trim());
  dialog.close();
});
