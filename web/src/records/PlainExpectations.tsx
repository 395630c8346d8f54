import { useState } from "react";
import { members, plain, withMember } from "../json/text";
import { bind, Field } from "../ui/controls";

interface Reserved {
  label: string;
  hint?: string;
  /** Undefined for a value that plain text cannot show whole. */
  toText: (value: unknown) => string | undefined;
  toValue: (text: string) => unknown;
}

const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
const isLine = (value: unknown) => typeof value === "string" && !value.includes("\n");
const joined = (value: unknown) => (Array.isArray(value) && value.every(isLine) ? value.join("\n") : undefined);
const onlyUri = (document: unknown) =>
  document instanceof Object && "doc_uri" in document && Object.keys(document).length === 1 && document.doc_uri;

export const RESERVED: Record<string, Reserved> = {
  expected_response: {
    label: "Expected response",
    toText: (value) => (typeof value === "string" ? value : undefined),
    toValue: (text) => text,
  },
  expected_facts: { label: "Expected facts", hint: "One fact on each line", toText: joined, toValue: linesOf },
  guidelines: {
    label: "Guidelines",
    hint: "One guideline on each line",
    toText: (value) => (typeof value === "string" ? value : joined(value)),
    toValue: linesOf,
  },
  expected_retrieved_context: {
    label: "Expected documents",
    hint: "One document URI on each line",
    toText: (value) => (Array.isArray(value) ? joined(value.map(onlyUri)) : undefined),
    toValue: (text) => linesOf(text).map((doc_uri) => ({ doc_uri })),
  },
};

const otherKeys = (json: string) =>
  (members(json) ?? []).map(([key]) => key).filter((key) => !Object.hasOwn(RESERVED, key));

export const isAllReserved = (json: string) => otherKeys(json).length === 0;

function PlainField(props: { reserved: Reserved; json?: string; onChange: (json: string | undefined) => void }) {
  const { label, hint, toText, toValue } = props.reserved;
  const { json = "null" } = props;
  // Kept as typed, since the value drops blank lines and would move the caret.
  const [text, setText] = useState(() => (json === "null" ? "" : toText(JSON.parse(json))));
  const change = (next: string) => {
    setText(next);
    props.onChange(next.trim() ? JSON.stringify(toValue(next)) : undefined);
  };
  return text === undefined ? (
    <Field label={label} hint="This value has more to it than plain text can hold. Edit it as JSON.">
      <textarea disabled value={plain(json)} />
    </Field>
  ) : (
    <Field label={label}>
      <textarea autoFocus={props.reserved === RESERVED.expected_response} placeholder={hint} {...bind(text, change)} />
    </Field>
  );
}

/** The reserved expectations as plain text. Every other key stays exactly as it is. */
export function PlainExpectations({ value, onChange }: { value: string; onChange: (value: string) => void }) {
  const present = new Map(members(value));
  const others = otherKeys(value);
  return (
    <div className="stack">
      {Object.entries(RESERVED).map(([key, reserved]) => (
        <PlainField
          key={key}
          reserved={reserved}
          json={present.get(key)}
          onChange={(json) => onChange(withMember(value, key, json))}
        />
      ))}
      {others.length > 0 && <p className="hint">Also set, under JSON: {others.join(", ")}</p>}
    </div>
  );
}
