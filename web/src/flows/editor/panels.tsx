// What the editor shows beside the graph for the inputs, the outputs or a node.
import { Trash2 } from "lucide-react";
import { ConnectionPicker } from "../../connections/ConnectionPicker";
import { Badge, bind, Button, options, Section } from "../../ui/controls";
import { useStored } from "../../ui/stored";
import type { Dag, DagNode } from "./dag";
import type { Draft } from "./draft";
import { Choice, Entries, REFERENCES, ValueInput } from "./fields";
import { NODE_KINDS, removeNode, swapNode } from "./nodeKinds";
import { SourceEditor } from "./SourceEditor";

const TYPES = { string: "string", int: "int", double: "double", bool: "bool", list: "list", object: "object" };
const DIRECTIONS = { "": "No direction", higher: "Higher is better", lower: "Lower is better" };

export function InputsPanel({ dag }: { dag: Dag }) {
  const [described, setDescribed] = useStored("input descriptions", true);
  return (
    <>
      <Section title="What the flow does">
        <div className="row">
          <ValueInput dag={dag} path={["description"]} label="Description" text optional />
        </div>
      </Section>
      <div className="row">
        <h2 className="grow">Inputs</h2>
        <Button variant="quiet" onClick={() => setDescribed(!described)}>
          {described ? "Hide description" : "Show description"}
        </Button>
      </div>
      <Entries
        dag={dag}
        path={["inputs"]}
        noun="input"
        blank={{ type: "string" }}
        below={(path, name) =>
          described && (
            <div className="row entry-description">
              <ValueInput
                dag={dag}
                path={[...path, "description"]}
                label={`Description of ${name}`}
                placeholder="Description, shown to whoever maps this input"
                text
                optional
              />
            </div>
          )
        }
      >
        {(path, name) => (
          <>
            <Choice dag={dag} path={[...path, "type"]} label={`Type of ${name}`} choices={TYPES} />
            <ValueInput
              dag={dag}
              path={[...path, "default"]}
              label={`Default of ${name}`}
              placeholder="No default"
              text={dag.text(...path, "type") === "string"}
              optional
            />
          </>
        )}
      </Entries>
    </>
  );
}

export function OutputsPanel({ dag }: { dag: Dag }) {
  return (
    <>
      <h2>Outputs</h2>
      <p className="hint">Each line gives these. Every number or truth value among them is a score.</p>
      <Entries
        dag={dag}
        path={["outputs"]}
        noun="output"
        blank={{ type: "object", reference: dag.references.at(-1) ?? "" }}
      >
        {(path, name) => (
          <>
            <ValueInput dag={dag} path={[...path, "reference"]} label={`Value of ${name}`} list={REFERENCES} />
            <Choice dag={dag} path={[...path, "direction"]} label={`Direction of ${name}`} choices={DIRECTIONS} />
          </>
        )}
      </Entries>
    </>
  );
}

export function NodePanel({ dag, draft, node }: { dag: Dag; draft: Draft; node: DagNode }) {
  const { path } = node;
  const tool = dag.text(...path, "source", "tool");
  return (
    <>
      <fieldset className="row wraps" disabled={dag.readOnly}>
        <h2 className="clip">{node.name}</h2>
        {node.variant && <Badge>Default variant: {node.variant}</Badge>}
        <span className="grow" />
        <label className="row" title="Runs once, after all the lines, with a list for each input">
          <input
            type="checkbox"
            checked={node.aggregation}
            onChange={() => dag.set([...path, "aggregation"], node.aggregation ? undefined : true)}
          />
          Aggregation
        </label>
        <select aria-label="Node type" {...bind(node.type, (kind) => swapNode(dag, draft.content.text, node, kind))}>
          {options({ ...NODE_KINDS, [node.type]: NODE_KINDS[node.type] ?? node.type })}
        </select>
        {!dag.readOnly && (
          <Button variant="quiet" icon={Trash2} onClick={() => removeNode(dag, node)}>
            Remove node
          </Button>
        )}
      </fieldset>
      {node.type === "llm" && (
        <fieldset disabled={dag.readOnly}>
          <ConnectionPicker
            label="Connection"
            value={dag.text(...path, "connection")}
            onChange={(name) => dag.set([...path, "connection"], name)}
          />
        </fieldset>
      )}
      {tool && (
        <p className="muted">
          Runs the installed tool <code>{tool}</code>.
        </p>
      )}
      {node.file && (
        <section className="section">
          <h3>{node.file}</h3>
          <SourceEditor draft={draft} path={node.file} />
        </section>
      )}
      <Section title="Node inputs">
        <Entries dag={dag} path={[...path, "inputs"]} noun="input" blank="">
          {(place, name) => (
            <ValueInput
              dag={dag}
              path={place}
              label={`Value of ${name}`}
              placeholder="A reference or a literal"
              list={REFERENCES}
            />
          )}
        </Entries>
        {node.type === "llm" && (
          <p className="hint">The prompt’s variables, and settings such as model or temperature.</p>
        )}
      </Section>
    </>
  );
}
