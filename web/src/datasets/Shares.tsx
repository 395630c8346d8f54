import { Plus, X } from "lucide-react";
import { Button, IconButton } from "../ui/controls";

/** A split and its share in percent, as they are typed. */
export interface Share {
  name: string;
  percent: string;
}

export const USUAL_SHARES: Share[] = [
  { name: "train", percent: "80" },
  { name: "test", percent: "20" },
];

const rounded = (value: number) => Number(value.toPrecision(12));

export const sharesOf = (fractions: Record<string, number>): Share[] =>
  Object.entries(fractions).map(([name, share]) => ({ name, percent: String(rounded(share * 100)) }));

export const fractionsOf = (shares: Share[]) =>
  Object.fromEntries(shares.map(({ name, percent }) => [name.trim(), rounded(Number(percent) / 100)]));

export function sharesProblem(shares: Share[]): string | null {
  const total = rounded(shares.reduce((sum, { percent }) => sum + Number(percent), 0));
  if (Object.keys(fractionsOf(shares)).length < shares.length) return "Two splits have the same name.";
  return total === 100 ? null : `The shares add up to ${total}%, and must add up to 100%.`;
}

export function SharesEditor({ shares, onChange }: { shares: Share[]; onChange: (shares: Share[]) => void }) {
  const set = (index: number, change: Partial<Share>) =>
    onChange(shares.map((each, at) => (at === index ? { ...each, ...change } : each)));
  const problem = sharesProblem(shares);
  return (
    <div className="field" role="group" aria-label="Shares">
      {shares.map(({ name, percent }, index) => (
        <div className="row" key={index}>
          <input
            required
            aria-label={`Name of split ${index + 1}`}
            placeholder="validation"
            value={name}
            onChange={(event) => set(index, { name: event.target.value })}
          />
          <input
            required
            type="number"
            min={0}
            max={100}
            step="any"
            aria-label={`Share of split ${index + 1}`}
            value={percent}
            onChange={(event) => set(index, { percent: event.target.value })}
          />
          %
          <IconButton
            label={`Remove split ${index + 1}`}
            icon={X}
            disabled={shares.length === 1}
            onClick={() => onChange(shares.filter((_, at) => at !== index))}
          />
        </div>
      ))}
      <div className="row wraps">
        <Button variant="quiet" icon={Plus} onClick={() => onChange([...shares, { name: "", percent: "" }])}>
          Add a split
        </Button>
        {problem && (
          <span className="hint" role="status">
            {problem}
          </span>
        )}
      </div>
    </div>
  );
}
