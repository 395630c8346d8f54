import { diffLines } from "diff";
import { useState } from "react";
import { useBeforeUnload } from "react-router";
import { api, type Api, ApiError } from "../../api/client";
import { queryClient, useAction } from "../../api/queries";
import { bind, Button, Section } from "../../ui/controls";
import { FormDialog } from "../../ui/Dialog";
import { plural } from "../../ui/format";
import { useShortcut } from "../../ui/hooks";
import { Problem } from "../../ui/states";
import { useStored } from "../../ui/stored";
import { type Flow, flowQuery } from "../queries";
import { type Draft, withChanges } from "./draft";

interface ConflictProps {
  draft: Draft;
  newest: Api["FlowDetails"];
  onSave: () => Promise<string | void>;
  onClose: () => void;
}

function FlowConflictDialog({ draft, newest, onSave, onClose }: ConflictProps) {
  const theirs = (path: string) => newest.content.text?.[path];
  const clashes = draft.changed.filter((path) => theirs(path) !== draft.base.text?.[path]);
  return (
    <FormDialog
      title={`Version ${newest.version} was saved meanwhile`}
      size={clashes.length ? "large" : undefined}
      submitLabel={`Save mine as version ${newest.version + 1}`}
      cancelLabel="Keep editing"
      onSubmit={onSave}
      onClose={onClose}
    >
      <p className="muted">
        Nothing has been saved, and your edits are safe. Saving takes the files that you changed from you, and all
        others from version {newest.version}, which stays in the history.
        {clashes.length === 0 && " You changed different files, so nothing is replaced."}
      </p>
      {clashes.map((path) => (
        <Section key={path} title={`${path}: changed by both. Saving drops the lines marked − and adds those marked +`}>
          <pre className="code file-diff">
            {diffLines(theirs(path) ?? "", draft.changes[path] ?? "").map(({ value, added, removed }, index) => (
              <span key={index} className={added ? "success" : removed ? "danger" : "muted"}>
                {value.trimEnd().replace(/^/gm, added ? "+ " : removed ? "− " : "  ")}
              </span>
            ))}
          </pre>
        </Section>
      ))}
    </FormDialog>
  );
}

export function SaveFlowBar({ flow: { flow_id }, draft }: { flow: Flow; draft: Draft }) {
  const [message, setMessage] = useStored(`message.${flow_id}`, "", "tab");
  const [newest, setNewest] = useState<Api["FlowDetails"]>();
  const [discarding, setDiscarding] = useState(false);
  useBeforeUnload((event) => event.preventDefault());

  const saveOnto = async (base_version: number, base: Api["FlowContent"]) => {
    const body = { base_version, content: withChanges(base, draft.changes), message };
    const { version } = await api.post("/flows/{flow_id}/versions", { path: { flow_id }, body });
    // Loaded before the edits are let go, so that the editor never shows the older text in between.
    await Promise.all([undefined, version].map((each) => queryClient.fetchQuery(flowQuery(flow_id, each))));
    draft.settle(draft.changes, version);
    setMessage("");
    return `Saved version ${version}`;
  };
  const orShowConflict = async (error: unknown) => {
    if (!(error instanceof ApiError && error.code === "conflict")) throw error;
    setNewest(await api.get("/flows/{flow_id}", { path: { flow_id } }));
  };
  const save = useAction(() => saveOnto(draft.version, draft.base).catch(orShowConflict));
  useShortcut("mod+s", () => save.isPending || save.mutate());

  return (
    <div className="save-bar" role="region" aria-label="Unsaved changes">
      <Problem error={save.error} />
      <div className="bar wraps">
        <strong title={draft.changed.join("\n")}>{plural(draft.changed.length, "unsaved file")}</strong>
        <input
          className="grow"
          aria-label="Message"
          placeholder="Describe the change (optional)"
          {...bind(message, setMessage)}
        />
        <Button onClick={() => setDiscarding(true)}>Discard</Button>
        <Button variant="primary" disabled={save.isPending} aria-busy={save.isPending} onClick={() => save.mutate()}>
          Save changes
        </Button>
      </div>
      {discarding && (
        <FormDialog
          title="Discard your changes?"
          submitLabel="Discard changes"
          cancelLabel="Keep editing"
          danger
          onSubmit={() => Promise.resolve(draft.discard())}
          onClose={() => setDiscarding(false)}
        >
          <p className="muted">Your edits to {draft.changed.join(", ")} have not been saved.</p>
        </FormDialog>
      )}
      {newest && (
        <FlowConflictDialog
          draft={draft}
          newest={newest}
          onSave={() => saveOnto(newest.version, newest.content)}
          onClose={() => setNewest(undefined)}
        />
      )}
    </div>
  );
}
