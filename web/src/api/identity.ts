// Who the browser says it is: a name that the person chose, and the token that they signed in with.
//
// All tabs share the token. A page that has used one never goes on with another or with none: it loads afresh, so that
// nothing fetched for one person is shown to the next. What a tab keeps across reloads is marked with its owner's name.
import { clearTab, readStored, rereadStored, useStored, writeStored } from "../ui/stored";

export const ANONYMOUS = "anonymous";

/** Why the browser's last sign-in ended. */
interface Ending {
  cause: string;
  /** Whether unsaved edits wait for the same person to sign in again. */
  keepsEdits: boolean;
}

const SIGNED_OUT: Ending = { cause: "You signed out in another tab.", keepsEdits: false };

/** Tells the page that it got its first token ("signed in"), or that it is about to load afresh ("leaving"). */
export const session = new EventTarget();

let held = readStored("token", "");
let isLeaving = false;

export const useUserName = () => useStored("user", "");
/** The server uses it only for a request that has no token. */
export const userName = () => readStored("user", "") || ANONYMOUS;

/** What happened to the sign-in without this tab's doing. It is shown until it is dismissed. */
export const useSignInNotice = () => useStored("sign-in notice", "", "tab");
export const notify = (notice: string) => writeStored("sign-in notice", notice, "tab");

/** Anything else could not be sent in a header. */
export const isSendable = (text: string) => /^[!-~]+$/.test(text);

/** The page is taken down first, so that no unsaved edit can hold it open. */
function leave(url = location.pathname + location.search) {
  isLeaving = true;
  session.dispatchEvent(new Event("leaving"));
  history.replaceState(null, "", url);
  location.reload();
}

/** Applies the end of a sign-in to this tab, even if it was asleep or elsewhere at the time. */
function settleEnding() {
  if (rereadStored("token", "") || !readStored("owner", "", "tab")) return;
  const { cause, keepsEdits } = rereadStored("ending", SIGNED_OUT);
  if (!keepsEdits) clearTab();
  notify(`${cause} ${keepsEdits ? "Sign in again to keep" : "This tab has discarded"} any unsaved edits.`);
}

function followOtherTabs() {
  const shared = rereadStored("token", "");
  if (shared === held || isLeaving) return;
  if (held) {
    leave();
    settleEnding();
  } else {
    held = shared;
    // A tab still has an owner only if its edits were waiting for this, as its notice said.
    if (readStored("owner", "", "tab")) notify("");
    session.dispatchEvent(new Event("signed in"));
  }
}

export function watchSession() {
  settleEnding();
  addEventListener("storage", followOtherTabs);
  addEventListener("pageshow", followOtherTabs);
}

/** The token to send, or "". Once the page is leaving this never resolves, so nothing more is sent. */
export function token(): Promise<string> {
  followOtherTabs();
  return isLeaving ? new Promise(() => {}) : Promise.resolve(held);
}

/** Gives the tab to the person with this verified name, or to nobody. What another person left in it goes. */
export function claimTab(name: string) {
  const owner = readStored("owner", "", "tab");
  if (owner === name || isLeaving) return;
  if (owner) {
    clearTab();
    const cause = name ? `This browser is now signed in as ${name}.` : rereadStored("ending", SIGNED_OUT).cause;
    notify(`${cause} This tab has discarded any unsaved edits from before.`);
  }
  writeStored("owner", name, "tab");
}

/** Takes a token that the server has accepted. A page that had none carries on, with whatever is being typed. */
export function adopt(given: string) {
  notify("");
  writeStored("token", given);
  followOtherTabs();
}

export function signIn(given: string) {
  notify("");
  writeStored("token", given);
  const url = new URL(location.href);
  if (url.searchParams.get("dialog") === "sign-in") url.searchParams.delete("dialog");
  leave(url.href);
}

function end(ending: Ending) {
  writeStored("ending", ending);
  writeStored("token", undefined);
}

export function signOut() {
  end(SIGNED_OUT);
  leave("/");
  clearTab();
}

/** Ends the sign-in in every tab, since the server no longer takes the token. */
export function tokenRefused(refused: string, reason: string, hasExpired: boolean) {
  if (rereadStored("token", "") === refused) end({ cause: `You were signed out: ${reason}.`, keepsEdits: hasExpired });
  followOtherTabs();
}
