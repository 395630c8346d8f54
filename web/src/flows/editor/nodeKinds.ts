// Adding a node, and turning one kind of node into another.
import { type Dag, type DagNode, freeName, type Path } from "./dag";

export const NODE_KINDS: Record<string, string> = { python: "Python", llm: "LLM", prompt: "Prompt" };

// What an LLM node's inputs may hold besides the variables of its prompt.
const MODEL_SETTINGS = [
  ...["model", "deployment_name", "temperature", "top_p", "max_tokens", "stop", "seed", "response_format"],
  ...["presence_penalty", "frequency_penalty", "logit_bias", "tools", "tool_choice"],
];

function starter(kind: string, name: string, variables: string[]): string {
  if (kind === "python") {
    const tool = `def ${name.replace(/\W/g, "_")}(${variables.join(", ")}):\n    return ${variables[0] ?? "None"}\n`;
    return `from evalog import log_metric, tool\n\n\n@tool\n${tool}`;
  }
  const lines = variables.map((each) => `${each}: {{ ${each} }}\n`).join("");
  return kind === "llm" ? `system:\nYou grade answers. Reply with a number alone.\n\nuser:\n${lines}` : lines;
}

/** Makes the node at `path` one of this kind. The file that it had is kept, and swapping back finds it again. */
function become(
  dag: Dag,
  files: Record<string, string>,
  kind: string,
  name: string,
  path: Path,
  first: [Path, unknown][],
) {
  const extension = kind === "python" ? ".py" : ".jinja2";
  const inUse = (file: string) => dag.nodes.some((node) => node.name !== name && node.file === file);
  const stem = dag.nodes.find((node) => node.name === name)?.file.replace(/\.\w+$/, "") || name;
  const file = freeName(stem, (each) => inUse(each + extension)) + extension;
  const inputs = dag.keys(...path, "inputs");
  const settings = dag.text(...path, "type") === "llm" ? inputs.filter((key) => MODEL_SETTINGS.includes(key)) : [];
  const variables = inputs.filter((key) => !settings.includes(key));
  dag.edit(
    [
      ...first,
      [[...path, "type"], kind],
      [[...path, "source"], { type: "code", path: file }],
      [[...path, "connection"], kind === "llm" ? "openai" : undefined],
      [[...path, "api"], kind === "llm" ? "chat" : undefined],
      ...settings.map((key): [Path, unknown] => [[...path, "inputs", key], undefined]),
    ],
    Object.hasOwn(files, file) ? {} : { [file]: starter(kind, name, variables) },
  );
}

export function addNode(dag: Dag, files: Record<string, string>, kind: string, name: string) {
  const path = ["nodes", dag.nodes.length];
  become(dag, files, kind, name, path, [[path, { name }]]);
}

export const swapNode = (dag: Dag, files: Record<string, string>, node: DagNode, kind: string) =>
  become(dag, files, kind, node.name, node.path, []);

/** Its file stays, under Files, since it may hold work that has never been saved. */
export const removeNode = (dag: Dag, node: DagNode) =>
  dag.edit([
    [["nodes", dag.nodes.indexOf(node)], undefined],
    [["node_variants", node.name], undefined],
  ]);
