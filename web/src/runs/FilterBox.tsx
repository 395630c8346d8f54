import { ListFilter } from "lucide-react";
import { useEffect, useState } from "react";
import { bind } from "../ui/controls";
import { useUrlState } from "../ui/hooks";

/** Puts a filter in the URL on Enter. */
export function FilterBox({ example }: { example: string }) {
  const [params, setParams] = useUrlState();
  const applied = params.get("filter") ?? "";
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped(applied), [applied]);
  return (
    <div className="filter">
      <ListFilter />
      <input
        aria-label="Filter"
        className="mono"
        spellCheck={false}
        placeholder={example}
        onKeyDown={({ key }) => key === "Enter" && setParams({ filter: typed.trim() })}
        {...bind(typed, setTyped)}
      />
      <kbd>Enter</kbd>
    </div>
  );
}
