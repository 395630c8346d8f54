import { acceptCompletion, autocompletion, type CompletionContext } from "@codemirror/autocomplete";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { queryOptions } from "@tanstack/react-query";
import { ListFilter } from "lucide-react";
import { api } from "../api/client";
import { queryClient } from "../api/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { CodeEditor } from "../ui/CodeEditor";

const AFTER_VALUE = ["AND", "OR"];
const AFTER_FIELD = ["=", "!=", ">", "<", "CONTAINS", "LIKE", "IN", "IS NULL", "IS NOT NULL"];

export const traceFieldsQuery = (experiment: string) =>
  queryOptions({
    queryKey: ["trace fields", experiment],
    queryFn: () => api.get("/trace-fields", { query: { experiment } }),
    staleTime: 30_000,
  });

async function complete(experiment: string, context: CompletionContext) {
  const word = context.matchBefore(/[\w.`-]*/);
  if (!word || (!word.text && !context.explicit)) return null;
  // With finished strings blanked, a quote that is left means the caret is inside one.
  const before = context.state.sliceDoc(0, word.from).replace(/'[^']*'|"[^"]*"/g, "0");
  if (/['"]|[=<>]\s*$/.test(before)) return null;
  const clause = before
    .split(/\b(?:and|or|not)\b|\(/i)
    .at(-1)
    ?.trim();
  if (clause) {
    const keywords = /[\s=<>]/.test(clause) ? AFTER_VALUE : AFTER_FIELD;
    return { from: word.from, options: keywords.map((label) => ({ label, apply: `${label} ` })) };
  }
  const fields = await queryClient.fetchQuery(traceFieldsQuery(experiment));
  const options = Object.entries(fields).map(([label, kind]) => ({
    label,
    detail: kind === "json" || kind === "keyed" ? undefined : kind,
  }));
  return { from: word.from, options, validFor: /^[\w.`-]*$/ };
}

interface FilterProps {
  value: string;
  onChange: (filter: string) => void;
  /** Called on Enter, and when focus leaves. The one given first is kept. */
  onApply?: (filter: string) => void;
}

/** One line of the filter language, with completion of field names. */
export function FilterInput({ value, onChange, onApply }: FilterProps) {
  const { name } = useExperiment();
  const apply = (view: EditorView) => void onApply?.(view.state.doc.toString());
  const extensions = [
    EditorView.domEventHandlers({ blur: (_, view) => apply(view) }),
    autocompletion({ override: [(context) => complete(name, context)], icons: false, interactionDelay: 0 }),
    keymap.of([
      { key: "Tab", run: acceptCompletion },
      { key: "Enter", run: (view) => (apply(view), true) },
    ]),
    // A pasted filter of several lines becomes one.
    EditorState.transactionFilter.of((edit) => {
      const { newDoc, startState } = edit;
      if (newDoc.lines === 1) return edit;
      const insert = newDoc.sliceString(0, undefined, " ");
      return { changes: { from: 0, to: startState.doc.length, insert }, selection: { anchor: insert.length } };
    }),
    placeholder("Filter, such as: feedback.thumbs_up = false AND latency_ms > 500"),
  ];
  return (
    <div className="filter">
      <ListFilter />
      <CodeEditor label="Filter" value={value} onChange={onChange} extensions={extensions} />
      {onApply && <kbd>Enter</kbd>}
    </div>
  );
}
