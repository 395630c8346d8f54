import { type ReactNode, useEffect, useRef, useState } from "react";
import { type Api, ApiError } from "../api/client";
import { describeCounts } from "../api/commits";
import { Button } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { plural } from "../ui/format";
import { toast } from "../ui/Toasts";
import type { Upload } from "./FileUpload";
import { ImportTotals, RemovedFields, RowNotes } from "./ImportOutcome";
import { ImportAttempt, type Imported, type ImportTarget, isRefusal } from "./sendingImports";

const TOO_LATE = "It was too late to cancel: the file had already been imported.";
const REPLY_LOST = "The connection was lost, but the file had already been imported.";
const NOT_AS_PREVIEWED = "The dataset changed after the preview, so the import did something else.";
const UNKNOWN = "The server does not answer, so it is not known whether the file was imported.";

/** An import that ended in a way that the person does not expect. */
type Surprise = Imported & { why: string };

function isAsPreviewed({ version, reply }: Imported, preview?: Api["ImportPreview"] | null) {
  const facts = ({ added, updated, notes = [], more_notes, fields_removed = {} }: Partial<Api["ImportPreview"]>) =>
    JSON.stringify([added, updated, notes.map((note) => note.message), more_notes, Object.entries(fields_removed)]);
  return facts({ ...version, fields_removed: reply?.fields_removed ?? {} }) === facts(preview ?? {});
}

function describeImport({ version, reply }: Imported): string {
  const { merged = 0, disagreeing = 0 } = reply?.counts ?? {};
  return [
    describeCounts(version),
    merged > 0 && `${plural(merged, "row")} merged`,
    disagreeing > 0 && `${plural(disagreeing, "row")} left out`,
  ]
    .filter(Boolean)
    .join("; ");
}

function SurpriseDialog({ surprise, onClose }: { surprise: Surprise; onClose: () => void }) {
  const { why, version, reply } = surprise;
  const { rows = 0, merged = 0, disagreeing = 0 } = reply?.counts ?? {};
  const unchanged = rows - merged - disagreeing - version.added - version.updated;
  return (
    <Dialog title="What the import did" size="medium" onClose={onClose}>
      <div className="dialog-body">
        <p role="alert" className="notice warning">
          {why}
        </p>
        <p>{describeImport(surprise)}.</p>
        {reply && <ImportTotals totals={{ ...version, unchanged, merged, disagreeing }} />}
        <RemovedFields fields={reply?.fields_removed ?? {}} verb="It removed" />
        <RowNotes notes={version.notes} more={version.more_notes} />
        {version.added + version.updated > 0 && version.number > 1 && (
          <p className="muted">To undo it, restore version {version.number - 1} from the dataset's history.</p>
        )}
      </div>
      <footer>
        <Button variant="primary" onClick={onClose}>
          Done
        </Button>
      </footer>
    </Dialog>
  );
}

interface ImportFormProps {
  title: string;
  submitLabel: string;
  upload: Upload;
  target: () => ImportTarget;
  /** What submitting does if no file was chosen. */
  withoutFile?: () => Promise<string>;
  disabled?: boolean;
  onImported?: (dataset_id: string) => void;
  /** Instead of `onClose`, after success. */
  onDone?: () => void;
  onClose: () => void;
  children: ReactNode;
}

/** A dialog that imports the chosen file. Leaving it in any way cancels an import that is under way. */
export function ImportForm(props: ImportFormProps) {
  const { upload, onClose, onDone = onClose } = props;
  const [surprise, setSurprise] = useState<Surprise>();
  // The attempt whose end is not yet known.
  const unsettled = useRef<ImportAttempt>(undefined);
  const isSending = useRef(false);
  const isOpen = useRef(true);
  const afterSubmit = useRef<() => void>(undefined);
  useEffect(() => {
    isOpen.current = true;
    return () => {
      isOpen.current = false;
      unsettled.current?.abort();
    };
  }, []);

  const tell = (imported: Imported, why: string) => {
    if (isOpen.current) setSurprise({ ...imported, why });
    else toast(`${why} ${describeImport(imported)}.`, "danger");
  };
  const settle = async (attempt: ImportAttempt) => {
    const imported = await attempt.cancel().catch(() => {
      if (attempt.isAborted) toast(`${UNKNOWN} Look at the dataset's history later.`, "danger");
      throw new Error(`${UNKNOWN} It is safe to try again.`);
    });
    unsettled.current = undefined;
    if (imported) tell(imported, attempt.isAborted ? TOO_LATE : REPLY_LOST);
    return imported;
  };
  const send = async (file: File) => {
    if (unsettled.current && (await settle(unsettled.current))) return;
    const attempt = (unsettled.current = new ImportAttempt(props.target()));
    try {
      const imported = await attempt.send(file, upload.query);
      unsettled.current = undefined;
      if (attempt.isAborted) return tell(imported, TOO_LATE);
      if (!isAsPreviewed(imported, upload.preview.data?.outcome)) return tell(imported, NOT_AS_PREVIEWED);
      props.onImported?.(imported.dataset_id);
      afterSubmit.current = onDone;
      return describeImport(imported);
    } catch (error) {
      if (isRefusal(error)) {
        unsettled.current = undefined;
        if (!(error instanceof ApiError && "conflicts" in error.details)) throw error;
        upload.previewAgain();
        throw new Error("Nothing was imported, since the dataset changed after the preview.", { cause: error });
      }
      if (await settle(attempt)) return;
      if (!attempt.isAborted) throw new Error(`Nothing was imported. ${(error as Error).message}`, { cause: error });
      afterSubmit.current = onClose;
      return "Cancelled. Nothing was imported.";
    }
  };
  const submit = async () => {
    afterSubmit.current = upload.file ? undefined : onDone;
    if (!upload.file) return props.withoutFile?.();
    isSending.current = true;
    return send(upload.file).finally(() => (isSending.current = false));
  };
  // The dialog stays until the server has said whether the cancel came in time, unless it is closed a second time.
  const close = () => (isSending.current && !unsettled.current?.isAborted ? unsettled.current?.abort() : onClose());

  if (surprise) {
    const done = () => {
      props.onImported?.(surprise.dataset_id);
      onDone();
    };
    return <SurpriseDialog surprise={surprise} onClose={done} />;
  }
  return (
    <FormDialog
      title={props.title}
      size="medium"
      submitLabel={props.submitLabel}
      disabled={props.disabled || (upload.file ? !upload.ready : !props.withoutFile)}
      onSubmit={submit}
      onDone={() => afterSubmit.current?.()}
      onClose={close}
    >
      {props.children}
    </FormDialog>
  );
}
