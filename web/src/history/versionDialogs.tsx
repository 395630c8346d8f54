import { useMutation } from "@tanstack/react-query";
import { ShieldCheck, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import { describeCommit, pathOf, settled } from "../api/commits";
import { useAction } from "../api/queries";
import type { DatasetDialogProps } from "../datasets/DetailsDialog";
import { Badge, bind, Button, Facts, Field, IconButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { Problem } from "../ui/states";

type VersionDialogProps = DatasetDialogProps & { version: number };

export function LabelsDialog({ dataset, version, onClose }: VersionDialogProps) {
  const [label, setLabel] = useState("");
  const move = (body: { label: string; version: number | null }) =>
    settled(dataset.dataset_id, api.post("/datasets/{dataset_id}/labels", { path: pathOf(dataset), body }));
  const remove = useAction(async (name: string) => void (await move({ label: name, version: null })));
  const set = async () => {
    await move({ label: label.trim(), version });
    return `Labelled version ${version} “${label.trim()}”`;
  };
  return (
    <FormDialog
      title="Labels"
      submitLabel={`Label version ${version}`}
      cancelLabel="Close"
      onSubmit={set}
      onClose={onClose}
    >
      {Object.entries(dataset.labels).map(([name, number]) => (
        <div key={name} className="row">
          <Badge tone="accent">{name}</Badge>
          <span className="grow muted">version {number}</span>
          <IconButton label={`Remove label ${name}`} icon={Trash2} onClick={() => remove.mutate(name)} />
        </div>
      ))}
      <Problem error={remove.error} />
      <Field
        label="Label"
        hint={`Code can then read ${dataset.name}@${label.trim() || "prod"}. A label in use moves here.`}
      >
        <input autoFocus required placeholder="prod" {...bind(label, setLabel)} />
      </Field>
    </FormDialog>
  );
}

export function RestoreDialog({ dataset, version, onClose }: VersionDialogProps) {
  const [message, setMessage] = useState("");
  const restore = async () => {
    const sent = api.post("/datasets/{dataset_id}/restore", { path: pathOf(dataset), body: { version, message } });
    return describeCommit(await settled(dataset.dataset_id, sent));
  };
  return (
    <FormDialog title={`Restore version ${version}?`} submitLabel="Restore" onSubmit={restore} onClose={onClose}>
      <p className="muted">This makes a new version with the records of version {version}. No history is lost.</p>
      <Field label="Message (optional)">
        <input autoFocus {...bind(message, setMessage)} />
      </Field>
    </FormDialog>
  );
}

export function VerifyDialog({ dataset, onClose }: VersionDialogProps) {
  const [expected, setExpected] = useState("");
  const verify = useMutation({
    mutationFn: () =>
      api.post("/datasets/{dataset_id}/verify", { path: pathOf(dataset), body: { expect: expected.trim() || null } }),
  });
  const result = verify.data;
  return (
    <Dialog title="Verify the history" size="medium" onClose={onClose}>
      {/* Nothing is entered here that closing could lose. */}
      <div className="dialog-body" onInput={(event) => event.stopPropagation()}>
        <p className="muted">Replays every change from the log, and checks that the stored versions agree with it.</p>
        <Field
          label="Chain value (optional)"
          hint="One that you kept elsewhere proves that nothing before it was rewritten."
        >
          <input autoFocus className="mono" {...bind(expected, setExpected)} />
        </Field>
        <Problem error={verify.error} />
        {result && (
          <>
            <p className="notice success" role="status">
              <ShieldCheck />
              Intact up to version {result.version}, which has {plural(result.records, "record")}.
              {typeof result.expected_version === "number" &&
                ` Your chain value is version ${result.expected_version}.`}
            </p>
            <Facts facts={{ Digest: <code>{result.digest}</code>, Chain: <code>{result.chain}</code> }} />
          </>
        )}
      </div>
      <footer>
        <Button
          variant="primary"
          disabled={verify.isPending}
          aria-busy={verify.isPending}
          onClick={() => verify.mutate()}
        >
          Verify
        </Button>
      </footer>
    </Dialog>
  );
}
