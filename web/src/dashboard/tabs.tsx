import { Bell, ChartLine } from "lucide-react";
import { AlertsTab } from "../alerts/AlertsTab";
import type { Tab } from "../shell/ExperimentPage";
import { DashboardTab } from "./DashboardTab";

export const MONITORING_TABS: Tab[] = [
  { path: "dashboard", title: "Dashboard", icon: ChartLine, element: <DashboardTab /> },
  { path: "alerts", title: "Alerts", icon: Bell, element: <AlertsTab /> },
];
