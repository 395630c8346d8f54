// What keeps an edit from being saved. The server refuses the same from this app.
import { items, members, objectProblem, plain } from "../json/text";
import { type Draft, type Editable, FIELDS, textOf } from "./drafts";

// These say what a message or a part of one is, and are no content by themselves.
const LABELS = ["role", "type"];

function isBlank(json: string): boolean {
  const inner = members(json)?.flatMap(([key, value]) => (LABELS.includes(key) ? [] : value)) ?? items(json);
  return inner ? inner.every(isBlank) : json === "null" || plain(json).trim() === "";
}

function inputsProblem(json: string): string | null {
  const inputs = members(json) ?? [];
  const question = inputs.find(([key]) => key.toLowerCase() === "question");
  if (question && isBlank(question[1])) return "The question is blank";
  return inputs.every(([, value]) => isBlank(value)) ? "The inputs are blank" : null;
}

/** Why the text cannot be saved in this field, or null if it can. */
export function textProblem(field: Editable, json: string): string | null {
  const invalid = objectProblem(json);
  if (invalid) return `Invalid JSON. ${invalid}`;
  if (field === "inputs") return inputsProblem(json);
  const hasBlankKey = field === "tags" && members(json)?.some(([key]) => !key.trim());
  return hasBlankKey ? "A tag has no key" : null;
}

/** Only what the person wrote is judged, so a record that a program left blank can still get its ground truth. */
export const problemOf = (draft: Draft, field: Editable) =>
  draft.isNew || field in draft.typed ? textProblem(field, textOf(draft, field)) : null;

export const problemsOf = (draft: Draft) => FIELDS.flatMap((field) => problemOf(draft, field) ?? []);
