import { ListFilter } from "lucide-react";
import { bind } from "../ui/controls";
import { useUrlFilter } from "../ui/hooks";

/** Puts a filter in the URL on Enter. */
export function FilterBox({ example }: { example: string }) {
  const [, { value, onChange, onApply }] = useUrlFilter();
  return (
    <div className="filter">
      <ListFilter />
      <input
        aria-label="Filter"
        className="mono"
        spellCheck={false}
        placeholder={example}
        onKeyDown={({ key }) => key === "Enter" && onApply(value)}
        {...bind(value, onChange)}
      />
      <kbd>Enter</kbd>
    </div>
  );
}
