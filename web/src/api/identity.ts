// Who the browser says it is: a name that the person chose, and the token that they signed in with.
import { readStored, useStored, writeStored } from "../ui/stored";

export const ANONYMOUS = "anonymous";

export const useUserName = () => useStored("user", "");
export const userName = () => readStored("user", "") || ANONYMOUS;
export const token = () => readStored("token", "");
export const forgetToken = () => writeStored("token", undefined);

/** Anything else could not be sent in a header. */
export const isSendable = (text: string) => /^[!-~]+$/.test(text);

/** The page loads afresh, so that nothing fetched for one person is shown to the next. */
export function signIn(given: string) {
  writeStored("token", given);
  const url = new URL(location.href);
  url.searchParams.delete("dialog");
  history.replaceState(history.state, "", url);
  location.reload();
}

/** Unsaved edits go too, since they hold data. */
export function signOut() {
  forgetToken();
  sessionStorage.clear();
  location.assign("/");
}

/** Moves `#token=…` into storage, so that it is in no bookmark or copied link. */
export function adoptTokenFromUrl() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  if (isSendable(given)) writeStored("token", given);
  history.replaceState(history.state, "", location.pathname + location.search);
}
