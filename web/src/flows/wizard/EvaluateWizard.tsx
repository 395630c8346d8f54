import { useQueries, useQuery } from "@tanstack/react-query";
import { type SubmitEvent, useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../../api/client";
import { useAction } from "../../api/queries";
import type { Run } from "../../runs/queries";
import { useExperiment } from "../../shell/ExperimentPage";
import { runUrl } from "../../shell/links";
import { Button } from "../../ui/controls";
import { Dialog } from "../../ui/Dialog";
import { Loading, Problem } from "../../ui/states";
import { flowQuery } from "../queries";
import { FlowSettings } from "./FlowSettings";
import { choiceOf, datasetOf, type Details, type Planned, referencesQuery, type Settings, UNSET } from "./settings";
import { BasicsStep, Review, SelectStep, tagsOf } from "./steps";

const STEPS = {
  basics: "Basic settings",
  batch: "Batch run settings",
  select: "Select evaluations",
  configure: "Configure evaluations",
  review: "Review",
};
type Step = keyof typeof STEPS;

/** Either a `flow` to run and evaluate, or an existing `run` to evaluate. */
interface WizardProps {
  flow?: Details;
  unsaved?: boolean;
  run?: Run;
  onClose: () => void;
}

/** Gathers what the flow and each chosen evaluation need from the server. */
function usePlans({ flow, run }: WizardProps, batch: Settings, chosen: string[], each: Record<string, Settings>) {
  const source = useQuery(referencesQuery(run ? { run: run.run_id } : { dataset: datasetOf(batch) }));
  const details = useQueries({ queries: chosen.map((id) => flowQuery(id)) });
  const truths = useQueries({
    queries: chosen.map((id) => referencesQuery({ dataset: datasetOf(each[id] ?? UNSET) })),
  });
  const offered = source.data ?? [];
  const afterRun = [...(flow?.outline.outputs.map((name) => `\${run.outputs.${name}}`) ?? []), ...offered];
  const evaluations = details.flatMap(({ data }, index): Planned | [] => {
    const truth = truths[index];
    const references = truth?.data ? [...afterRun.filter((one) => one.startsWith("${run.")), ...truth.data] : afterRun;
    return data
      ? { details: data, settings: each[data.flow.flow_id] ?? UNSET, references, problem: truth?.error ?? null }
      : [];
  });
  return {
    base: flow && { details: flow, settings: batch, references: offered, problem: source.error },
    evaluations,
    ready: evaluations.length === chosen.length,
    error: details.find((query) => query.error)?.error,
  };
}

export function EvaluateWizard(props: WizardProps) {
  const { flow, run, onClose } = props;
  const [experiment, navigate] = [useExperiment(), useNavigate()];
  const [step, setStep] = useState<Step>("basics");
  const [basics, setBasics] = useState({ name: "", tags: "", concurrency: "" });
  const [batch, setBatch] = useState(UNSET);
  const [chosen, setChosen] = useState<string[]>([]);
  const [settings, setSettings] = useState<Record<string, Settings>>({});
  const { base, evaluations, ready, error } = usePlans(props, batch, chosen, settings);
  const steps = (Object.keys(STEPS) as Step[]).filter((each) =>
    each === "batch" ? flow : each !== "configure" || chosen.length,
  );
  const at = steps.indexOf(step);

  const start = useAction(async () => {
    const body = {
      flow: base && choiceOf(base),
      run: run?.run_id,
      evaluations: evaluations.map(choiceOf),
      name: basics.name.trim() || null,
      tags: tagsOf(basics.tags),
      concurrency: Number(basics.concurrency) || null,
      experiment: run?.experiment ?? experiment.name,
    };
    const started = await api.post("/batches", { body });
    await navigate(
      run ? `${runUrl(experiment, run.run_id)}?with=${started.run_id}` : runUrl(experiment, started.run_id),
      { replace: true },
    );
    return `Started ${started.name}`;
  });
  const advance = (event: SubmitEvent) => {
    event.preventDefault();
    const next = steps[at + 1];
    if (next) setStep(next);
    else start.mutate();
  };
  const blocked =
    step === "select" ? Boolean(run) && chosen.length === 0 : step !== "basics" && step !== "batch" && !ready;

  return (
    <Dialog title={`Evaluate ${flow?.flow.name ?? run?.name}`} size="large" onClose={onClose}>
      <form onSubmit={advance}>
        <div className="wizard">
          <ol aria-label="Steps">
            {steps.map((each, index) => (
              <li key={each}>
                <button
                  type="button"
                  className="row"
                  disabled={index > at}
                  aria-current={index === at ? "step" : undefined}
                  onClick={() => setStep(each)}
                >
                  {STEPS[each]}
                </button>
              </li>
            ))}
          </ol>
          <div key={step} className="dialog-body">
            {props.unsaved && (step === "basics" || step === "review") && (
              <p className="notice warning">This runs version {flow?.version}, without your unsaved changes.</p>
            )}
            {step === "basics" && (
              <BasicsStep basics={basics} usualName={flow?.flow.name ?? "The evaluation’s name"} onChange={setBasics} />
            )}
            {step === "batch" && base && <FlowSettings planned={base} onChange={setBatch} />}
            {step === "select" && <SelectStep subject={flow?.flow.flow_id} chosen={chosen} onChange={setChosen} />}
            {step === "configure" &&
              evaluations.map((planned) => {
                const { flow_id, name } = planned.details.flow;
                return (
                  <section key={flow_id} className="card evaluation-settings" aria-label={name}>
                    <h2>{name}</h2>
                    <FlowSettings
                      evaluates
                      planned={planned}
                      onChange={(next) => setSettings({ ...settings, [flow_id]: next })}
                    />
                  </section>
                );
              })}
            {step === "configure" && !ready && (error ? <Problem error={error} /> : <Loading />)}
            {step === "review" && base && <Review role="Flow" planned={base} />}
            {step === "review" &&
              evaluations.map((planned) => (
                <Review key={planned.details.flow.flow_id} role="Evaluation" planned={planned} />
              ))}
            {step === "review" && (
              <p className="hint">Mappings, code and connections are checked before any line runs.</p>
            )}
          </div>
        </div>
        <Problem error={start.error} />
        <footer>
          {at > 0 && <Button onClick={() => setStep(steps[at - 1] ?? step)}>Back</Button>}
          <Button type="submit" variant="primary" disabled={blocked || start.isPending} aria-busy={start.isPending}>
            {step === "review" ? "Submit" : "Next"}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
