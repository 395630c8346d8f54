import type { Tab } from "../shell/ExperimentPage";

export const MONITORING_TABS: Tab[] = [];
