import type { LucideIcon } from "lucide-react";
import { createContext, use, useEffect } from "react";
import { NavLink, type NonIndexRouteObject, Outlet, useParams } from "react-router";
import type { Api } from "../api/client";
import { useExperiments } from "../api/queries";
import { TraceWindow } from "../traces/TraceWindow";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { writeStored } from "../ui/stored";
import { LAST_EXPERIMENT, NotFound } from "./pages";

export type Tab = NonIndexRouteObject & { path: string; title: string; icon: LucideIcon };

const Current = createContext<Api["Experiment"] | null>(null);

/** The experiment whose tab is open. */
export const useExperiment = () => use(Current)!;

/** Any tab opens a trace by putting `trace=ID` in the query string. */
export function ExperimentPage({ tabs }: { tabs: Tab[] }) {
  const { experimentId } = useParams();
  const [params, setParams] = useUrlState();
  useEffect(() => writeStored(LAST_EXPERIMENT, experimentId), [experimentId]);
  const traceId = params.get("trace");
  return (
    <Loaded query={useExperiments()}>
      {(experiments) => {
        const experiment = experiments.find((each) => each.experiment_id === experimentId);
        if (!experiment) return <NotFound />;
        return (
          <Current key={experimentId} value={experiment}>
            <title>{`${experiment.name} · evalog`}</title>
            <header className="bar page-head">
              <h1 className="clip">{experiment.name}</h1>
              <nav className="tabs" aria-label="Experiment">
                {tabs.map((tab) => (
                  <NavLink key={tab.path} to={tab.path}>
                    <tab.icon />
                    {tab.title}
                  </NavLink>
                ))}
              </nav>
            </header>
            <Outlet />
            {traceId && <TraceWindow traceId={traceId} onClose={() => setParams({ trace: null, span: null })} />}
          </Current>
        );
      }}
    </Loaded>
  );
}
