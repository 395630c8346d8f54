import type { Tab } from "../shell/ExperimentPage";

export const FLOW_TABS: Tab[] = [];
