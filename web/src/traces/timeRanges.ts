/** Each key is a `since` that the server takes, except "all". */
export const TIME_RANGES = {
  "15m": "Last 15 minutes",
  "1h": "Last hour",
  "24h": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  all: "All time",
};

export const sinceOf = (range: string) => (range === "all" ? undefined : range);
