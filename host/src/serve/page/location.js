// Session ids, and their place in the URL's hash.

/** The session that the URL names; null for a new one. */
export const sessionInUrl = () =>
  new URLSearchParams(location.hash.slice(1)).get("session") || null;

/** @param {string} session */
export const linkTo = (session) => `#${new URLSearchParams({ session })}`;

/** A version 7 UUID, which sorts by time among the ids that the host makes. */
export function newId() {
  const time = Date.now().toString(16).padStart(12, "0");
  const random = [...crypto.getRandomValues(new Uint8Array(18))].map((n) => (n % 16).toString(16));
  const digits = [time, "7", ...random.slice(0, 3), "8", ...random.slice(3)].join("");
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
