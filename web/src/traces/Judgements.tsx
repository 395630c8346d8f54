import { UserCheck } from "lucide-react";
import { exact } from "../json/exact";
import { members, plain } from "../json/text";
import { Badge, type Tone } from "../ui/controls";

type Kind = "feedback" | "reviews" | "scores";

const TONES: Record<string, Tone> = { true: "success", false: "danger" };
// These are rounded to leave room for the other badges. One that would lose its first digits is not.
const LONG_DECIMAL = /^-?(0\.0?[1-9]\d{3,}|[1-9]\d{0,5}\.\d{4,})$/;

/** A badge for each value that counts. Reviews have an icon, since they may share a name with a user's feedback. */
export function Judgements<Some extends Kind>({ of, kinds }: { of: Partial<Record<Some, unknown>>; kinds: Some[] }) {
  return kinds.flatMap((kind) =>
    (members(exact(of, kind)) ?? []).map(([name, json]) => {
      const disputed = kind === "reviews" && json === "null";
      const value = disputed ? "disputed" : plain(json);
      return (
        <Badge key={`${kind}.${name}`} tone={disputed ? "warning" : TONES[json]} title={`${kind}.${name}: ${value}`}>
          {kind === "reviews" && <UserCheck role="img" aria-label="Review" />}
          {name}: {LONG_DECIMAL.test(json) ? Number(Number(json).toFixed(3)) : value}
        </Badge>
      );
    }),
  );
}
