import { FileText, ListTree, UserRound } from "lucide-react";
import { Popover } from "radix-ui";
import { useUrlState } from "../ui/hooks";

interface Kinds {
  human?: { user_name: string };
  document?: { doc_uri: string; content?: string | null };
  trace?: { trace_id: string };
}

/** Where a record or a change came from: a person, a document or a trace. */
export function Source({ source }: { source: Kinds }) {
  const [, setParams] = useUrlState();
  const { human, document, trace } = source;
  if (trace) {
    return (
      <button type="button" className="source link" onClick={() => setParams({ trace: trace.trace_id })}>
        <ListTree />
        <span className="clip">Trace {trace.trace_id.replace(/^tr-/, "").slice(0, 8)}</span>
      </button>
    );
  }
  if (document) {
    return (
      <Popover.Root>
        <Popover.Trigger className="source link">
          <FileText />
          <span className="clip">{document.doc_uri}</span>
        </Popover.Trigger>
        <Popover.Portal>
          <Popover.Content className="popover cell-editor" aria-label="Document" collisionPadding={12}>
            <strong className="prose">{document.doc_uri}</strong>
            <p className="prose muted">{document.content ?? "No passage of this document is stored."}</p>
          </Popover.Content>
        </Popover.Portal>
      </Popover.Root>
    );
  }
  return (
    <span className="source" title={human?.user_name}>
      <UserRound />
      <span className="clip">{human?.user_name}</span>
    </span>
  );
}
