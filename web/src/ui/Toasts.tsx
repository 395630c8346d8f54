import { CircleAlert, CircleCheck } from "lucide-react";
import { useEffect, useState } from "react";
import { sentence } from "./format";

interface Toast {
  message: string;
  tone: "success" | "danger";
}

const SHOWN_MS = { success: 4000, danger: 10_000 };
let show: ((toast: Toast) => void) | undefined;

export const toast = (message: string, tone: Toast["tone"] = "success") => show?.({ message, tone });

/** Shows the newest toast. It is mounted once, by the shell. */
export function Toasts() {
  const [shown, setShown] = useState<Toast>();
  useEffect(() => {
    show = setShown;
    const timer = shown && setTimeout(() => setShown(undefined), SHOWN_MS[shown.tone]);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div className="toasts" aria-live="polite">
      {shown && (
        <p className="toast">
          {shown.tone === "danger" ? <CircleAlert className="danger" /> : <CircleCheck className="success" />}
          {sentence(shown.message)}
        </p>
      )}
    </div>
  );
}
