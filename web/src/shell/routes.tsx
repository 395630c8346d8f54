import { Database, ListTree, Magnet } from "lucide-react";
import { Navigate, type RouteObject } from "react-router";
import { AccessPage } from "../access/AccessPage";
import { MONITORING_TABS } from "../dashboard/tabs";
import { DatasetPage } from "../datasets/DatasetPage";
import { DatasetsTab, FirstDataset } from "../datasets/DatasetsTab";
import { NamespacePage } from "../datasets/NamespacePage";
import { FLOW_TABS } from "../flows/tabs";
import { HistoryView } from "../history/HistoryView";
import { RecordsView } from "../records/RecordsView";
import { RulesTab } from "../rules/RulesTab";
import { TracesTab } from "../traces/TracesTab";
import { ExperimentPage, type Tab } from "./ExperimentPage";
import { Crashed, Home, NotFound } from "./pages";
import { Shell } from "./Shell";

/** An experiment's tabs, in order. It opens on the first. */
const TABS: [Tab, ...Tab[]] = [
  {
    path: "datasets",
    title: "Datasets",
    icon: Database,
    shared: true,
    element: <DatasetsTab />,
    children: [
      { index: true, element: <FirstDataset /> },
      {
        path: ":datasetId",
        element: <DatasetPage />,
        children: [
          { index: true, element: <RecordsView /> },
          { path: "history", element: <HistoryView /> },
        ],
      },
    ],
  },
  { path: "traces", title: "Traces", icon: ListTree, element: <TracesTab /> },
  { path: "rules", title: "Rules", icon: Magnet, element: <RulesTab /> },
  ...FLOW_TABS,
  ...MONITORING_TABS,
];

export const ROUTES: RouteObject[] = [
  {
    element: <Shell />,
    errorElement: <Crashed />,
    children: [
      { index: true, element: <Home /> },
      {
        path: "experiments/:experimentId",
        element: <ExperimentPage tabs={TABS} />,
        children: [{ index: true, element: <Navigate to={TABS[0].path} replace /> }, ...TABS],
      },
      { path: "namespaces/:namespace", element: <NamespacePage /> },
      { path: "access/:view?", element: <AccessPage /> },
      { path: "*", element: <NotFound /> },
    ],
  },
];
