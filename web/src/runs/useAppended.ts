import { useUrlState } from "../ui/hooks";
import { useStored } from "../ui/stored";
import { type Run, useRuns } from "./queries";

/** The ids of the evaluations that the person ticked, and of those that they unticked. */
type Choice = { with: string[]; without: string[] };

const NO_CHOICE: Choice = { with: [], without: [] };
const evaluatorOf = (run: Run) => run.flow?.name ?? run.scorers?.join();

/**
 * The evaluations that are shown beside a run's lines: the newest of each evaluator, unless the person chose otherwise.
 * Their choice is in the URL, so that it can be shared, and is stored too, so that it outlasts leaving the tab.
 */
export function useAppended(run: Run) {
  const { data: evaluations = [], isPending } = useRuns({ base: run.run_id });
  const [params, setParams] = useUrlState();
  const [stored, store] = useStored(`appended.${run.run_id}`, NO_CHOICE, "tab");
  const listed = (name: keyof Choice) => params.get(name)?.split(",") ?? stored[name];
  const choice = { with: listed("with"), without: listed("without") };
  const isNewest = (each: Run) => evaluations.find((other) => evaluatorOf(other) === evaluatorOf(each)) === each;
  const appended = evaluations.filter(
    (each) => choice.with.includes(each.run_id) || (isNewest(each) && !choice.without.includes(each.run_id)),
  );
  const toggle = (id: string) => {
    const isOn = appended.some((each) => each.run_id === id);
    const others = (ids: string[]) => ids.filter((each) => each !== id);
    const next = { with: others(choice.with), without: others(choice.without) };
    next[isOn ? "without" : "with"].push(id);
    store(next);
    setParams({ with: next.with.join(), without: next.without.join(), ...(isOn && { sort: null }) });
  };
  return { appended, toggle, isPending };
}
