// Unsaved edits to a flow. They are kept by the tab, so leaving the page or reloading it loses none.
import { useQuery } from "@tanstack/react-query";
import { api, type Api } from "../../api/client";
import { useDebounced } from "../../ui/hooks";
import { readStored, useStored, writeStored } from "../../ui/stored";

/** New text by path; null removes a file. */
export type Changes = Record<string, string | null>;

interface Edits {
  version: number;
  changes: Changes;
}

export type Draft = ReturnType<typeof useDraft>;

const keyOf = (flowId: string) => `flow edits.${flowId}`;
const useEdits = (flowId: string) => useStored<Edits | null>(keyOf(flowId), null, "tab")[0];

export const useDraftBase = (flowId: string) => useEdits(flowId)?.version;

export function withChanges({ text = {}, binary = {} }: Api["FlowContent"], changes: Changes) {
  const texts = Object.entries({ ...text, ...changes }).filter((entry): entry is [string, string] => entry[1] !== null);
  const binaries = Object.entries(binary).filter(([path]) => !Object.hasOwn(changes, path));
  return { text: Object.fromEntries(texts), binary: Object.fromEntries(binaries) };
}

export function useDraft({ flow, version, content }: Api["FlowDetails"], readOnly: boolean) {
  const edits = useEdits(flow.flow_id);
  const changes = (!readOnly && edits?.changes) || {};
  const latest = () => readStored<Edits | null>(keyOf(flow.flow_id), null, "tab")?.changes ?? {};
  const keep = (base: number, entries: [string, string | null][]) =>
    writeStored(
      keyOf(flow.flow_id),
      entries.length ? { version: base, changes: Object.fromEntries(entries) } : undefined,
      "tab",
    );
  const saved = (path: string) => content.text?.[path] ?? (content.binary?.[path] === undefined ? null : undefined);
  return {
    readOnly,
    version,
    base: content,
    changes,
    changed: Object.keys(changes),
    content: withChanges(content, changes),
    write: (more: Changes) => {
      if (!readOnly)
        keep(
          version,
          Object.entries({ ...latest(), ...more }).filter(([path, text]) => text !== saved(path)),
        );
    },
    /** `sent` is now the version `base`. What was typed while it was being saved stays a draft. */
    settle: (sent: Changes, base: number) =>
      keep(
        base,
        Object.entries(latest()).filter(([path, text]) => text !== sent[path]),
      ),
    discard: () => keep(version, []),
  };
}

/** The server's reading of the draft's graph. It depends only on the YAML and on which files there are. */
export function useOutline({ content, readOnly }: Draft, flowFile: string) {
  const names = Object.keys({ ...content.text, ...content.binary });
  const text = { ...Object.fromEntries(names.map((name) => [name, ""])), [flowFile]: content.text[flowFile] ?? "" };
  const settled = useDebounced(JSON.stringify(text), 400);
  return useQuery({
    queryKey: ["flow outline", settled],
    queryFn: () => api.post("/flows/outline", { body: { text: JSON.parse(settled) as Record<string, string> } }),
    placeholderData: (previous) => previous,
    enabled: !readOnly,
    gcTime: 0,
  });
}
