import { bind, options } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { sinceOf, TIME_RANGES } from "./timeRanges";

const CUSTOM = "custom";

/** The `since` and `until` that the query string asks for. */
export function useTimeRange() {
  const [params] = useUrlState();
  const range = params.get("range") ?? "7d";
  const bounds =
    range === CUSTOM ? { since: params.get("since"), until: params.get("until") } : { since: sinceOf(range) };
  return { range, bounds };
}

/** The URL holds UTC, so that a link means the same everywhere; the input shows local time. */
function Bound({ name, label }: { name: "since" | "until"; label: string }) {
  const [params, setParams] = useUrlState();
  const time = new Date(params.get(name) ?? NaN);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON() as string | null;
  return (
    <input
      type="datetime-local"
      aria-label={label}
      defaultValue={local?.slice(0, 16)}
      onChange={({ target }) => setParams({ [name]: new Date(target.value).toJSON() }, { replace: true })}
    />
  );
}

export function TimeRange() {
  const [, setParams] = useUrlState();
  const { range } = useTimeRange();
  return (
    <>
      <select aria-label="Time range" {...bind(range, (next) => setParams({ range: next, since: null, until: null }))}>
        {options({ ...TIME_RANGES, [CUSTOM]: "Between…" })}
      </select>
      {range === CUSTOM && <Bound name="since" label="From" />}
      {range === CUSTOM && <Bound name="until" label="Until" />}
    </>
  );
}
