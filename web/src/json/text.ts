// Users' JSON is handled as text. As JavaScript values it would lose big integers, 1.0 and the order of keys like "2".
import { createScanner, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

export type Members = [key: string, json: string][];

export const sourceOf = (text: string, node: Node) => text.slice(node.offset, node.offset + node.length);

export function properties(object: Node): [string, Node][] {
  return (object.children ?? []).flatMap<[string, Node]>(({ children: [key, value] = [] }) =>
    key && value ? [[key.value as string, value]] : [],
  );
}

/** The members of an object, or null for any other value. */
export function members(text: string): Members | null {
  const root = parseTree(text);
  return root?.type === "object" ? properties(root).map(([key, node]) => [key, sourceOf(text, node)]) : null;
}

/** The items of a list, or null for any other value. */
export function items(text: string): string[] | null {
  const root = parseTree(text);
  return root?.type === "array" ? (root.children ?? []).map((node) => sourceOf(text, node)) : null;
}

export const objectOf = (entries: Members) =>
  `{${entries.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(",")}}`;

/** Sets a key where it stands, or at the end. An undefined value removes it. */
export function withMember(text: string, key: string, json: string | undefined): string {
  const entries = new Map(members(text));
  if (json === undefined) entries.delete(key);
  else entries.set(key, json);
  return objectOf([...entries]);
}

/** A string without its quotes; any other value as it is written. */
export const plain = (json: string) => (json.startsWith('"') ? (JSON.parse(json) as string) : json);

function tokens(text: string): string[] {
  const scanner = createScanner(text, true);
  const found = [];
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    found.push(text.slice(scanner.getTokenOffset(), scanner.getPosition()));
  }
  return found;
}

export const compact = (text: string) => tokens(text).join("");

export function pretty(text: string): string {
  let depth = 0;
  let previous = "";
  const pieces = tokens(text).map((token) => {
    const opened = previous === "{" || previous === "[";
    const closes = token === "}" || token === "]";
    depth += Number(opened) - Number(closes);
    const breaks = opened !== closes || previous === ",";
    const gap = breaks ? `\n${"  ".repeat(Math.max(depth, 0))}` : previous === ":" ? " " : "";
    previous = token;
    return gap + token;
  });
  return pieces.join("");
}

function repeatedKey(node: Node): string | undefined {
  const seen = new Set<string>();
  for (const [key] of node.type === "object" ? properties(node) : []) {
    if (seen.has(key)) return key;
    seen.add(key);
  }
  return node.children?.map(repeatedKey).find((key) => key !== undefined);
}

/** Why the text is not a JSON object, or null if it is one. */
export function objectProblem(text: string): string | null {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { disallowComments: true });
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split("\n").length;
    const cause = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
    return `Line ${line}: ${cause.toLowerCase()}`;
  }
  if (root?.type !== "object") return 'This must be an object, like {"key": "value"}';
  const key = repeatedKey(root);
  return key === undefined ? null : `The key "${key}" appears twice`;
}
