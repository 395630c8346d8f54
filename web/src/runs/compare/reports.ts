import type { Api } from "../../api/client";

/** The comparison of one candidate with the baseline. */
export type Report = Api["ComparisonReport"];

/** As many as the server compares with one baseline. */
export const MOST_CANDIDATES = 10;

export const sliceLabel = (value: string) => value || "No such tag";

/** The query string that compares the other runs with the first. */
export const comparing = ([baseline = "", ...candidates]: string[]) =>
  new URLSearchParams([["baseline", baseline], ...candidates.map((id) => ["candidate", id])]);
