import { FileText, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { bind, Button, Field, options, Segmented } from "../../ui/controls";
import { FormDialog } from "../../ui/Dialog";
import { useUrlState } from "../../ui/hooks";
import { Problem } from "../../ui/states";
import { type Dag, FLOW_FILE, openDag } from "./dag";
import { type Draft, useOutline } from "./draft";
import { REFERENCES } from "./fields";
import { Graph } from "./Graph";
import { addNode, NODE_KINDS } from "./nodeKinds";
import { InputsPanel, NodePanel, OutputsPanel } from "./panels";
import { SourceEditor } from "./SourceEditor";

interface AddProps {
  dag: Dag;
  draft: Draft;
  onAdded: (part: string) => void;
  onClose: () => void;
}

const pathsOf = ({ content }: Draft) => Object.keys({ ...content.text, ...content.binary }).sort();

function AddNodeDialog({ dag, draft, onAdded, onClose }: AddProps) {
  const [name, setName] = useState("");
  const [kind, setKind] = useState("python");
  const add = () => {
    if (["inputs", "flow", ...dag.nodes.map((node) => node.name)].includes(name))
      throw new Error(`The name ${name} is taken.`);
    return Promise.resolve(addNode(dag, draft.content.text, kind, name));
  };
  return (
    <FormDialog
      title="Add a node"
      submitLabel="Add"
      onSubmit={add}
      onDone={() => onAdded(`node:${name}`)}
      onClose={onClose}
    >
      <div className="fields">
        <Field label="Name" hint="Letters, digits and underscores.">
          <input autoFocus required pattern="[A-Za-z_]\w*" {...bind(name, setName)} />
        </Field>
        <Field label="Type">
          <select {...bind(kind, setKind)}>{options(NODE_KINDS)}</select>
        </Field>
      </div>
    </FormDialog>
  );
}

function AddFileDialog({ draft, onAdded, onClose }: AddProps) {
  const [path, setPath] = useState("");
  const add = () => {
    if (pathsOf(draft).includes(path)) throw new Error(`There is already a file ${path}.`);
    return Promise.resolve(draft.write({ [path]: "" }));
  };
  return (
    <FormDialog
      title="Add a file"
      submitLabel="Add"
      onSubmit={add}
      onDone={() => onAdded(`file:${path}`)}
      onClose={onClose}
    >
      <Field label="Path">
        <input autoFocus required placeholder="helpers.py" {...bind(path, setPath)} />
      </Field>
    </FormDialog>
  );
}

function FilePanel({ draft, path }: { draft: Draft; path: string }) {
  return (
    <>
      <div className="row">
        <h2 className="grow clip">{path}</h2>
        {!draft.readOnly && path !== FLOW_FILE && (
          <Button variant="quiet" icon={Trash2} onClick={() => draft.write({ [path]: null })}>
            Remove file
          </Button>
        )}
      </div>
      <SourceEditor draft={draft} path={path} />
    </>
  );
}

/** The graph or the files on the left, and on the right the `part` of them that the URL names. */
export function Editor({ draft }: { draft: Draft }) {
  const [params, setParams] = useUrlState();
  const [adding, setAdding] = useState(false);
  const dag = openDag(draft);
  const outline = useOutline(draft, FLOW_FILE);
  const wanted = params.get("part") ?? "inputs";
  const showsFiles = wanted.startsWith("file:") || dag.syntaxError !== undefined;
  const paths = pathsOf(draft);
  const file = paths.find((path) => wanted === `file:${path}`) ?? FLOW_FILE;
  const node = dag.nodes.find(({ name }) => wanted === `node:${name}`);
  const part = node || wanted === "outputs" ? wanted : "inputs";
  const select = (next: string) => {
    setAdding(false);
    setParams({ part: next }, { replace: true });
  };
  const problem = dag.syntaxError ? `${FLOW_FILE}: ${dag.syntaxError}` : !draft.readOnly && outline.data?.problem;
  const AddDialog = showsFiles ? AddFileDialog : AddNodeDialog;
  return (
    <div className="flow-editor">
      <div className="column">
        <div className="bar">
          <Segmented
            label="View"
            choices={{ graph: "Graph", files: "Files" }}
            value={showsFiles ? "files" : "graph"}
            onChange={(view) => select(view === "files" ? `file:${FLOW_FILE}` : "inputs")}
          />
          <span className="grow" />
          {draft.readOnly ? (
            <span className="hint">Read-only</span>
          ) : (
            <Button icon={Plus} onClick={() => setAdding(true)}>
              {showsFiles ? "Add file" : "Add node"}
            </Button>
          )}
        </div>
        {showsFiles ? (
          <div className="grow scrolls flow-files">
            {paths.map((path) => (
              <button
                key={path}
                type="button"
                className="row"
                aria-pressed={path === file}
                onClick={() => select(`file:${path}`)}
              >
                <FileText />
                <span className="clip">{path}</span>
              </button>
            ))}
          </div>
        ) : (
          <Graph dag={dag} selected={part} onSelect={select} />
        )}
        <Problem error={problem ? { message: problem } : null} />
      </div>
      <div
        key={showsFiles ? file : part}
        className="scrolls flow-panel"
        onFocus={() => showsFiles && select(`file:${file}`)}
      >
        {showsFiles ? (
          <FilePanel draft={draft} path={file} />
        ) : node ? (
          <NodePanel dag={dag} draft={draft} node={node} />
        ) : part === "outputs" ? (
          <OutputsPanel dag={dag} />
        ) : (
          <InputsPanel dag={dag} />
        )}
      </div>
      <datalist id={REFERENCES}>
        {dag.references.map((reference, index) => (
          <option key={index} value={reference} />
        ))}
      </datalist>
      {adding && <AddDialog dag={dag} draft={draft} onAdded={select} onClose={() => setAdding(false)} />}
    </div>
  );
}
