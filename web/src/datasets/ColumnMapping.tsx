import { useId } from "react";
import type { Api } from "../api/client";
import { bind, Button, options, Section } from "../ui/controls";

const EXPECTED_RESPONSE = "expectations.expected_response";
const KINDS = {
  inputs: "Inputs",
  [EXPECTED_RESPONSE]: "Expected response",
  expectations: "Expectations",
  outputs: "Outputs",
  tags: "Tags",
  dataset_record_id: "Record id",
  source: "Source",
  ignored: "Leave out",
};
const WITH_KEYS = ["inputs", "expectations", "outputs", "tags"];
// The server divides some cells by itself, such as a conversation that ends with the answer.
const DIVIDED = "divided";
const SECOND_PLACE = / \+ (inputs|expectations|outputs|tags)(\.|$)/;

/** The place, such as "tags.team", of each column that the person has moved. The server places the others. */
export type ColumnChoice = Record<string, string>;

/** The query parameters that tell the server of a choice. */
export function choiceQuery(choice: ColumnChoice) {
  return { map: Object.entries(choice).map(([column, place]) => `${column}=${place}`) };
}

function partsOf(place: string) {
  if (SECOND_PLACE.test(place)) return { kind: DIVIDED, key: "" };
  if (place === EXPECTED_RESPONSE) return { kind: place, key: "" };
  const [kind = "", ...key] = place.split(".");
  return { kind, key: key.join(".") };
}

const placeOf = (kind: string, key: string) => (key && WITH_KEYS.includes(kind) ? `${kind}.${key}` : kind);

interface ColumnProps {
  column: string;
  place: string;
  /** Whether another column already goes to the outputs, so that this one would need a key there. */
  sharesOutputs: boolean;
  onMove: (place: string) => void;
}

function Column({ column, place, sharesOutputs, onMove }: ColumnProps) {
  const id = useId();
  const { kind, key } = partsOf(place);
  const moveTo = (next: string) =>
    onMove(placeOf(next, next === "outputs" ? (sharesOutputs ? key || column : "") : key));
  // Each change sends the file again, so a key is taken only once it has been typed.
  const rename = (typed: string) => typed.trim() !== key && onMove(placeOf(kind, typed.trim()));
  return (
    <>
      <label htmlFor={id} className="clip" title={column}>
        {column}
      </label>
      <select id={id} {...bind(kind, moveTo)}>
        {!kind && <option value="">Choose a place</option>}
        {options(kind === DIVIDED ? { [DIVIDED]: "Divided", ...KINDS } : KINDS)}
      </select>
      {WITH_KEYS.includes(kind) ? (
        <input
          key={place}
          aria-label={`Key for ${column}`}
          placeholder="The whole field"
          defaultValue={key}
          onBlur={({ target }) => rename(target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter") return;
            event.preventDefault();
            rename(event.currentTarget.value);
          }}
        />
      ) : (
        <span className="hint">{kind === DIVIDED && place}</span>
      )}
    </>
  );
}

interface ColumnMappingProps {
  preview: Api["FilePreview"];
  choice: ColumnChoice;
  onChange: (choice: ColumnChoice) => void;
}

export function ColumnMapping({ preview: { mapping = {}, remarks = [] }, choice, onChange }: ColumnMappingProps) {
  const places = Object.entries(mapping).map(([column, read]) => {
    const chosen = Object.hasOwn(choice, column) ? choice[column]! : read;
    // Where only a field was chosen, the server has supplied the key.
    return [column, chosen !== "outputs" && partsOf(read).kind === chosen ? read : chosen] as const;
  });
  if (!places.length) return null;
  const hasOutputs = (but: string) => places.some(([column, place]) => column !== but && place.startsWith("outputs"));
  return (
    <Section title="Columns">
      {remarks.map((remark) => (
        <p key={remark} className="hint">
          {remark}
        </p>
      ))}
      <div className="column-mapping">
        {places.map(([column, place]) => (
          <Column
            key={column}
            column={column}
            place={place}
            sharesOutputs={hasOutputs(column)}
            onMove={(next) => onChange({ ...choice, [column]: next })}
          />
        ))}
      </div>
      {Object.keys(choice).length > 0 && (
        <Button variant="quiet" onClick={() => onChange({})}>
          Reset the columns
        </Button>
      )}
    </Section>
  );
}
