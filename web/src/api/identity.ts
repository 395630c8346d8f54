// Who the browser says it is: a name that the person chose, and the token of the start-up link.
import { readStored, useStored, writeStored } from "../ui/stored";

export const ANONYMOUS = "anonymous";

export const useUserName = () => useStored("user", "");
export const userName = () => readStored("user", "") || ANONYMOUS;
export const token = () => readStored("token", "");
export const forgetToken = () => writeStored("token", undefined);

/** Moves `#token=…` into storage, so that it is in no bookmark or copied link. */
export function adoptTokenFromUrl() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  // Anything else could not be sent in a header.
  if (/^[!-~]+$/.test(given)) writeStored("token", given);
  history.replaceState(history.state, "", location.pathname + location.search);
}
