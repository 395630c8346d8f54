import type { LucideIcon } from "lucide-react";
import { createContext, use, useEffect } from "react";
import { NavLink, type NonIndexRouteObject, Outlet, useMatch, useParams } from "react-router";
import { useMay, useRights } from "../access/queries";
import type { Api } from "../api/client";
import { useExperiments } from "../api/queries";
import { TraceWindow } from "../traces/TraceWindow";
import { Badge } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { writeStored } from "../ui/stored";
import { LAST_EXPERIMENT, NotFound } from "./pages";

export type Tab = NonIndexRouteObject & {
  path: string;
  title: string;
  icon: LucideIcon;
  /** It shows what belongs to a namespace or to the server, so it needs no right on the experiment. */
  shared?: boolean;
};

const Current = createContext<Api["Experiment"] | null>(null);

/** The experiment whose tab is open. */
export const useExperiment = () => use(Current)!;

/** Whether the person may change the open experiment's panels, alerts and runs. */
export const useMayWrite = () => useMay({ experiment: useExperiment().name })("write");

/** Whether the person may run code on the server, with the results going to the open experiment. */
export function useMayRun() {
  const mayWrite = useMayWrite();
  return useRights().onServer("run_code") && mayWrite;
}

function LimitBadge({ experiment }: { experiment: string }) {
  const may = useMay({ experiment });
  return !may("write") && <Badge>{may("read") ? "Read-only" : "Datasets only"}</Badge>;
}

/** On a phone the tabs and the experiments scroll sideways, and the open ones must not be out of sight. */
function RevealOpenLinks() {
  const place = useMatch("/experiments/:experimentId/:tab/*")?.pathnameBase;
  useEffect(() => {
    for (const link of document.querySelectorAll("nav [aria-current=page]")) {
      link.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
  }, [place]);
  return null;
}

/** Any tab opens a trace by putting `trace=ID` in the query string. */
export function ExperimentPage({ tabs }: { tabs: Tab[] }) {
  const { experimentId } = useParams();
  const [params, setParams] = useUrlState();
  useEffect(() => writeStored(LAST_EXPERIMENT, experimentId), [experimentId]);
  const rights = useRights();
  const traceId = params.get("trace");
  return (
    <Loaded query={useExperiments()}>
      {(experiments) => {
        const experiment = experiments.find((each) => each.experiment_id === experimentId);
        if (!experiment) return <NotFound />;
        const offered = tabs.filter((tab) => tab.shared || rights.has("read", { experiment: experiment.name }));
        return (
          <Current key={experimentId} value={experiment}>
            <title>{`${experiment.name} · evalog`}</title>
            <header className="bar page-head">
              <h1 className="clip">{experiment.name}</h1>
              <nav className="tabs" aria-label="Experiment">
                {offered.map((tab) => (
                  <NavLink key={tab.path} to={tab.path}>
                    <tab.icon />
                    {tab.title}
                  </NavLink>
                ))}
              </nav>
              <RevealOpenLinks />
              <LimitBadge experiment={experiment.name} />
            </header>
            <Outlet />
            {traceId && <TraceWindow traceId={traceId} onClose={() => setParams({ trace: null, span: null })} />}
          </Current>
        );
      }}
    </Loaded>
  );
}
