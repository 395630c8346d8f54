// Reads flow.dag.yaml and edits it through its syntax tree, so comments, order and unknown keys stay.
import { type Document, isCollection, isMap, isScalar, isSeq, parse, parseDocument, stringify, visit } from "yaml";
import type { Changes, Draft } from "./draft";

export const FLOW_FILE = "flow.dag.yaml";

export type Path = (string | number)[];
export type Dag = ReturnType<typeof openDag>;

export interface DagNode {
  name: string;
  /** Where it is defined: in `nodes` or, if it uses variants, under the default one. */
  path: Path;
  variant?: string;
  type: string;
  file: string;
  aggregation: boolean;
  /** "inputs", and the names of other nodes. */
  reads: string[];
}

const REFERENCE = /^\$\{\s*([^.{}\s]+)[^{}]*\}$/;

/** A value as one line of text: as it is if YAML would read that back as text, and otherwise in YAML. */
export function shown(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" && typed(value) === value
    ? value
    : stringify(value, { collectionStyle: "flow", lineWidth: 0 }).trim();
}

/** A number, a truth value, quoted text, a list or an object if the text is one, and otherwise the text. */
export function typed(text: string): unknown {
  if (!/^(-?[\d.]+|true|false|".*"|\[.*\]|\{.*\})$/.test(text)) return text;
  try {
    return parse(text, { intAsBigInt: true });
  } catch {
    return text;
  }
}

function set(document: Document, path: Path, value: unknown) {
  // An empty section is often written as nothing or as [].
  for (let depth = 1; depth < path.length; depth++) {
    const parent = document.getIn(path.slice(0, depth), true);
    const isBlank = isCollection(parent) ? parent.items.length === 0 : !parent || isScalar(parent);
    if (isBlank) document.setIn(path.slice(0, depth), document.createNode(typeof path[depth] === "number" ? [] : {}));
  }
  const old = document.getIn(path, true);
  // The old scalar's style and format may not suit the new value, but its comment stays.
  const node = document.createNode(value);
  if (isScalar(old))
    Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore, anchor: old.anchor });
  document.setIn(path, node);
}

export function openDag(draft: Draft) {
  const source = draft.content.text[FLOW_FILE] ?? "";
  const document: Document = parseDocument(source, { intAsBigInt: true });
  const get = (...path: Path): unknown => {
    const found = document.getIn(path);
    return isCollection(found) ? found.toJSON() : found;
  };
  const text = (...path: Path) => {
    const value = get(...path);
    return typeof value === "string" ? value : shown(value);
  };
  const keys = (...path: Path) => {
    const found = document.getIn(path);
    return isMap(found) ? found.items.map((pair) => String(pair.key)) : [];
  };
  const readBy = (values: string[]) => [
    ...new Set(values.flatMap((value) => REFERENCE.exec(value)?.[1]?.replace(/^flow$/, "inputs") ?? [])),
  ];
  const list = document.get("nodes");
  const nodes = (isSeq(list) ? list.items : []).map((_, index): DagNode => {
    const name = text("nodes", index, "name");
    const variant =
      get("nodes", index, "use_variants") === true ? text("node_variants", name, "default_variant_id") : undefined;
    const path = variant ? ["node_variants", name, "variants", variant, "node"] : ["nodes", index];
    const values = [
      ...keys(...path, "inputs").map((key) => text(...path, "inputs", key)),
      text(...path, "activate", "when"),
    ];
    const [type, file] = [text(...path, "type") || "python", text(...path, "source", "path").replace(/^\.\//, "")];
    return {
      name,
      path,
      variant,
      type,
      file,
      aggregation: get(...path, "aggregation") === true,
      reads: readBy(values),
    };
  });

  /** Makes several changes as one, with any files that go with them. An undefined value removes its key. */
  const edit = (entries: [Path, unknown][], files: Changes = {}, more?: (copy: Document) => void) => {
    const copy = document.clone();
    for (const [path, value] of entries) {
      if (value !== undefined) set(copy, path, value);
      else if (copy.hasIn(path)) copy.deleteIn(path);
    }
    more?.(copy);
    const style = { lineWidth: 0, indentSeq: !/^- /m.test(source), flowCollectionPadding: /[{[] \S/.test(source) };
    draft.write({ ...files, [FLOW_FILE]: copy.toString(style) });
  };
  const renameKey = (copy: Document, path: Path, from: string, to: string) => {
    const map = copy.getIn(path);
    const key = isMap(map) && map.items.find((pair) => String(pair.key) === from)?.key;
    if (isScalar(key)) key.value = to;
  };

  return {
    readOnly: draft.readOnly,
    syntaxError: document.errors[0]?.message ?? (isMap(document.contents) ? undefined : "It holds no mapping."),
    get,
    text,
    keys,
    nodes,
    outputsRead: readBy(keys("outputs").map((name) => text("outputs", name, "reference"))),
    references: [
      ...keys("inputs").map((name) => `\${inputs.${name}}`),
      ...nodes.map(({ name }) => `\${${name}.output}`),
    ],
    edit,
    set: (path: Path, value: unknown) => edit([[path, value]]),
    /** References to a flow input follow its new name. */
    rename: (path: Path, from: string, to: string) =>
      edit([], {}, (copy) => {
        renameKey(copy, path, from, to);
        if (path.join() !== "inputs") return;
        visit(copy, {
          Scalar(_, node) {
            if (node.value === `\${inputs.${from}}` || node.value === `\${flow.${from}}`)
              node.value = `\${inputs.${to}}`;
          },
        });
      }),
  };
}

export function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  let name = wanted;
  for (let number = 2; isTaken(name); number++) name = `${wanted}_${number}`;
  return name;
}
