// Replies become ordinary values, and each object remembers the text it came from, so that nothing is rounded.
import { type Node, parseTree } from "jsonc-parser";
import { objectOf, properties, sourceOf } from "./text";

const origins = new WeakMap<object, { text: string; node: Node }>();

function build(text: string, node: Node): unknown {
  if (node.type !== "object" && node.type !== "array") return node.value;
  const value =
    node.type === "array"
      ? (node.children ?? []).map((child) => build(text, child))
      : Object.fromEntries(properties(node).map(([key, child]) => [key, build(text, child)]));
  origins.set(value, { text, node });
  return value;
}

function treeOf(text: string): Node {
  const node = parseTree(text);
  if (!node) throw new SyntaxError("The text holds no JSON value.");
  return node;
}

export const parse = (text: string) => build(text, treeOf(text));

/** The JSON text of `owner[key]` as the server wrote it. `owner` must be part of a reply, not a copy. */
export function exact<Owner extends object>(owner: Owner, key: keyof Owner & string): string {
  const origin = origins.get(owner);
  if (!origin) throw new TypeError(`The object holding "${key}" did not come from a reply.`);
  const node = properties(origin.node).find(([name]) => name === key)?.[1];
  return node ? sourceOf(origin.text, node) : "null";
}

/** Stands in a request for this JSON text, which is sent as it is. */
export function verbatim(text: string): Record<string, unknown> {
  const placeholder = {};
  origins.set(placeholder, { text, node: treeOf(text) });
  return placeholder;
}

export function stringify(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const origin = origins.get(value);
  if (origin) return sourceOf(origin.text, origin.node);
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  const given = Object.entries(value).filter(([, member]) => member !== undefined);
  return objectOf(given.map(([key, member]) => [key, stringify(member)]));
}
