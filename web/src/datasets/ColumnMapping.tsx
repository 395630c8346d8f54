import type { Api } from "../api/client";
import { bind, Field, options, Section } from "../ui/controls";

const TARGETS = { inputs: "Inputs", expectations: "Expectations", tags: "Tags", ignored: "Leave out" };

/** Where each column goes. Empty until the person changes the server's choice. */
export type ColumnChoice = Record<string, string>;

/** The query parameters that tell the server of a choice. */
export function choiceQuery(choice: ColumnChoice) {
  const columnsFor = (target: string) => Object.keys(choice).filter((column) => choice[column] === target);
  return Object.fromEntries(Object.keys(TARGETS).map((target) => [target, columnsFor(target)]));
}

interface ColumnMappingProps {
  preview: Api["FilePreview"];
  choice: ColumnChoice;
  onChange: (choice: ColumnChoice) => void;
}

export function ColumnMapping({ preview: { mapping = {} }, choice, onChange }: ColumnMappingProps) {
  const guessed = Object.entries(mapping).map(([column, target]) => [column, target.split(".")[0]!] as const);
  if (!guessed.length) return null;
  const targets = { ...Object.fromEntries(guessed), ...choice };
  return (
    <Section title="Columns">
      <div className="fields many">
        {Object.entries(targets).map(([column, target]) => (
          <Field key={column} label={column}>
            <select {...bind(target, (next) => onChange({ ...targets, [column]: next }))}>
              {options(target in TARGETS ? TARGETS : { [target]: target, ...TARGETS })}
            </select>
          </Field>
        ))}
      </div>
    </Section>
  );
}
