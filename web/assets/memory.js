// What pages remember until their tab closes.

/** @type {(key: string) => any} */
export const recall = (key) => JSON.parse(sessionStorage.getItem(key) ?? "null");

/**
 * @param {string} key
 * @param {object} [value] without one, the key is forgotten
 */
export function remember(key, value) {
  sessionStorage.removeItem(key);
  try {
    if (value) sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // It is too large to keep. At least no earlier value comes back in its place.
  }
}
