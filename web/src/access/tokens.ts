// Taking a token that was typed, or that came in a link.
import { type Api, ApiError, send } from "../api/client";
import { adopt, isSendable, notify } from "../api/identity";
import { readStored, writeStored } from "../ui/stored";

const LINKED = "linked token";

/** Throws unless the server takes the token as a person's or a service's. */
export async function checkToken(bearer: string) {
  if (!isSendable(bearer)) throw new Error("that is not a token");
  const identity = (await (await send("get", "/access/identity", { bearer })).json()) as Api["Identity"];
  if (identity.sends_to.length > 0) throw new Error("that is an ingest token, which can only send traces");
}

/** Takes `#token=…` out of the address, so that it is in no bookmark or copied link, and signs in if it works. */
export async function followTokenLink() {
  const inUrl = new URLSearchParams(location.hash.slice(1)).get("token");
  if (inUrl !== null) {
    // It is kept until the server has answered, so that a reload meanwhile does not lose it.
    writeStored(LINKED, inUrl, "tab");
    history.replaceState(history.state, "", location.pathname + location.search);
  }
  const given = readStored(LINKED, "", "tab");
  if (!given) return;
  try {
    await checkToken(given);
    writeStored(LINKED, undefined, "tab");
    adopt(given);
  } catch (error) {
    if (error instanceof ApiError && error.code === "unavailable") return;
    writeStored(LINKED, undefined, "tab");
    notify(`The token in the link was not used: ${(error as Error).message}.`);
  }
}
