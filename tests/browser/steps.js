// What a person does and looks for on the page.

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const messageBox = (page) => page.getByRole("textbox", { name: "Message" });
export const scope = (page, name) => page.getByRole("region", { name: `${name} scope` });
export const sessionOf = (page) =>
  new URLSearchParams(new URL(page.url()).hash.slice(1)).get("session");
export const runNumbered = (page, number) =>
  page.getByRole("article", { name: `Run ${number}`, exact: true });
export const sessionLink = (page, id) => page.locator(`nav a[title="${id}"]`);
export const sees = (within, text) => within.getByText(text).first().waitFor();

/** Sends a message, and gives its run. */
export async function start(page, message) {
  const number = (await page.getByRole("article", { name: /^Run/ }).count()) + 1;
  await messageBox(page).fill(message);
  await button(page, "Send").click();
  return runNumbered(page, number);
}

/** Like `start`, but waits until the run has ended or needs approval. */
export async function send(page, message) {
  const run = await start(page, message);
  await run.getByRole("button", { name: /Fork here|Approve/ }).waitFor();
  return run;
}

/** Opens a run's only call, and gives the key, before and after of its first row of state. */
export async function openCall(run) {
  await run.locator(".call > summary").click();
  const row = run.locator("tbody tr").first();
  await row.waitFor();
  return row.locator("th, td").allTextContents();
}

export const fact = (within, term) => within.locator(`dt:text-is("${term}") + dd`).textContent();

/** Opens a session from the list, and waits until it has loaded. */
export async function openSession(page, id) {
  await sessionLink(page, id).click();
  await page.getByRole("heading", { name: id, exact: true }).waitFor();
  await page.getByRole("article").first().waitFor();
}
