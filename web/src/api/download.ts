/** Saves a reply as a file. Downloads are fetched rather than linked, because a link cannot carry the token. */
export async function saveAs(reply: Promise<Response>, name: string) {
  const href = URL.createObjectURL(await (await reply).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
