// A tab list that the arrow keys, Home and End move through.

import { byId } from "./dom.js";

/** @param {HTMLElement} list */
export function connectTabs(list) {
  const tabs = [...list.querySelectorAll("button")];

  /** @param {number} chosen */
  const select = (chosen) => {
    for (const [index, tab] of tabs.entries()) {
      tab.setAttribute("aria-selected", String(index === chosen));
      tab.tabIndex = index === chosen ? 0 : -1;
      byId(tab.getAttribute("aria-controls") ?? "", HTMLElement).hidden = index !== chosen;
    }
  };

  for (const [index, tab] of tabs.entries()) {
    tab.addEventListener("click", () => select(index));
    tab.addEventListener("keydown", (event) => {
      const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (target === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      const next = (target + tabs.length) % tabs.length;
      select(next);
      tabs[next].focus();
    });
  }
  select(0);
}
