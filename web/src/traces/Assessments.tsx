import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useMay } from "../access/queries";
import { api, type Api } from "../api/client";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Badge, IconButton, Section, Time } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { AssessmentForm } from "./AssessmentForm";
import { Judgements } from "./Judgements";

type Assessment = Api["Assessment"];

function RemoveDialog({ assessment, onClose }: { assessment: Assessment; onClose: () => void }) {
  const { trace_id, assessment_id, kind, name, author } = assessment;
  const remove = async () => {
    await api.post("/traces/{trace_id}/assessments/remove", { path: { trace_id }, body: { assessment_id } });
    return `Removed ${name}`;
  };
  return (
    <FormDialog title={`Remove ${name}?`} submitLabel="Remove" danger onSubmit={remove} onClose={onClose}>
      <p className="muted">
        This {kind}
        {author && ` by ${author}`} stops counting in filters, rules and metrics.
        {kind !== "review" && " If there is an earlier one of this name, that one counts again."}
        {kind === "expectation" && " A record that has already taken it keeps it until you edit the record."}
      </p>
    </FormDialog>
  );
}

export function Assessments({ view }: { view: Api["TraceView"] }) {
  const { trace_id, experiment = "", assessments = [] } = view.trace;
  const mayWrite = useMay({ experiment })("write");
  const [removing, setRemoving] = useState<Assessment>();
  const newestFirst = assessments.toReversed().sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const reviews = assessments.filter((each) => each.kind === "review");
  return (
    <div>
      <Section title="Assessments">
        {assessments.length === 0 && <p className="hint">Nobody has judged this trace yet.</p>}
        {reviews.length > Object.keys(view.reviews).length && (
          <p className="row wraps hint">
            Consensus <Judgements of={view} kinds={["reviews"]} />
          </p>
        )}
        {newestFirst.map((each) => (
          <article key={each.assessment_id} className="card stack">
            <span className="row">
              <strong className="clip grow">{each.name}</strong>
              <Badge tone={each.kind === "expectation" ? "accent" : undefined}>{each.kind}</Badge>
              {mayWrite && (
                <IconButton label={`Remove this ${each.kind}`} icon={Trash2} onClick={() => setRemoving(each)} />
              )}
            </span>
            <JsonView json={exact(each, "value")} />
            {each.rationale && <p className="prose muted">{each.rationale}</p>}
            <p className="hint">
              {each.author && `${each.author} · `}
              <Time value={each.time} />
            </p>
          </article>
        ))}
      </Section>
      {mayWrite && <AssessmentForm traceId={trace_id} />}
      {removing && <RemoveDialog assessment={removing} onClose={() => setRemoving(undefined)} />}
    </div>
  );
}
