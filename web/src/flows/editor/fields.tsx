// Controls that each edit one place in flow.dag.yaml.
import { Plus, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { bind, Button, IconButton } from "../../ui/controls";
import { type Dag, freeName, type Path, shown, typed } from "./dag";

export const REFERENCES = "flow-references";

interface PlaceProps {
  dag: Dag;
  path: Path;
  label: string;
  placeholder?: string;
}

/** With `text`, what is typed is never read as a number or a list. With `optional`, emptying it removes the key. */
export function ValueInput({
  dag,
  path,
  label,
  text,
  optional,
  ...rest
}: PlaceProps & { text?: boolean; optional?: boolean; list?: string }) {
  // While it has the focus it shows what was typed: "1." is on its way to 1.5.
  const [typing, setTyping] = useState<string>();
  const change = (value: string) => {
    setTyping(value);
    dag.set(path, optional && !value ? undefined : text ? value : typed(value));
  };
  return (
    <input
      aria-label={label}
      className={rest.list ? "grow mono" : "grow"}
      readOnly={dag.readOnly}
      onBlur={() => setTyping(undefined)}
      {...bind(typing ?? (text ? dag.text(...path) : shown(dag.get(...path))), change)}
      {...rest}
    />
  );
}

export function Choice({ dag, path, label, choices }: PlaceProps & { choices: Record<string, string> }) {
  const value = dag.text(...path);
  return (
    <select aria-label={label} disabled={dag.readOnly} {...bind(value, (next) => dag.set(path, next || undefined))}>
      {Object.entries({ ...choices, [value]: choices[value] ?? value }).map(([each, title]) => (
        <option key={each} value={each}>
          {title}
        </option>
      ))}
    </select>
  );
}

function KeyInput({ dag, path, name, noun }: { dag: Dag; path: Path; name: string; noun: string }) {
  const [typing, setTyping] = useState<string>();
  const isFree = (next: string) => next !== "" && !dag.keys(...path).includes(next);
  const change = (next: string) => {
    setTyping(next);
    if (isFree(next)) dag.rename(path, name, next);
  };
  const refused = typing !== undefined && typing !== name;
  return (
    <input
      aria-label={`Name of ${noun}`}
      aria-invalid={refused}
      title={refused ? "A name must not be empty or taken" : undefined}
      className="mono entry-name"
      readOnly={dag.readOnly}
      onBlur={() => setTyping(undefined)}
      {...bind(typing ?? name, change)}
    />
  );
}

interface EntriesProps {
  dag: Dag;
  path: Path;
  noun: string;
  /** The value of a new entry. */
  blank: unknown;
  children: (path: Path, name: string) => ReactNode;
  below?: (path: Path, name: string) => ReactNode;
}

/** The entries of a mapping, a row each, to rename, remove and add to. */
export function Entries({ dag, path, noun, blank, children, below }: EntriesProps) {
  const names = dag.keys(...path);
  const add = () => dag.set([...path, freeName(noun, (name) => names.includes(name))], blank);
  return (
    <div className="stack">
      {names.map((name, index) => (
        <div key={index} className="stack flow-entry" role="group" aria-label={`${noun} ${name}`}>
          <div className="row">
            <KeyInput dag={dag} path={path} name={name} noun={noun} />
            {children([...path, name], name)}
            {!dag.readOnly && (
              <IconButton label={`Remove ${name}`} icon={X} onClick={() => dag.set([...path, name], undefined)} />
            )}
          </div>
          {below?.([...path, name], name)}
        </div>
      ))}
      {!dag.readOnly && (
        <div>
          <Button variant="quiet" icon={Plus} onClick={add}>
            Add {noun}
          </Button>
        </div>
      )}
    </div>
  );
}
