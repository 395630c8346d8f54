import { Play, Plug, Workflow } from "lucide-react";
import { ConnectionsTab } from "../connections/ConnectionsTab";
import { ComparePage } from "../runs/compare/ComparePage";
import { MetricsView } from "../runs/MetricsView";
import { OutputsView } from "../runs/OutputsView";
import { RunPage } from "../runs/RunPage";
import "../runs/runs.css";
import { RunsTab } from "../runs/RunsTab";
import type { Tab } from "../shell/ExperimentPage";
import { FlowPage } from "./FlowPage";
import "./flows.css";
import { FlowsTab } from "./FlowsTab";

export const FLOW_TABS: Tab[] = [
  {
    path: "flows",
    title: "Flows",
    icon: Workflow,
    shared: true,
    children: [
      { index: true, element: <FlowsTab /> },
      { path: ":flowId", element: <FlowPage /> },
    ],
  },
  {
    path: "runs",
    title: "Runs",
    icon: Play,
    children: [
      { index: true, element: <RunsTab /> },
      { path: "compare", element: <ComparePage /> },
      {
        path: ":runId",
        element: <RunPage />,
        children: [
          { index: true, element: <OutputsView /> },
          { path: "metrics", element: <MetricsView /> },
        ],
      },
    ],
  },
  { path: "connections", title: "Connections", icon: Plug, shared: true, element: <ConnectionsTab /> },
];
