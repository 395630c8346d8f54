import type { Api } from "../api/client";
import { Badge } from "../ui/controls";
import { plural, sentence } from "../ui/format";

interface DeliveryProps {
  delivery: Exclude<Api["AlertChange"]["delivery"], "none">;
  error?: string | null;
  attempts?: number;
}

/** How a notification stands. One that has failed so far stands out, though it is still being retried. */
export function Delivery({ delivery, error, attempts = 0 }: DeliveryProps) {
  const tries = (attempts > 1 || (attempts > 0 && error)) && ` after ${plural(attempts, "attempt")}`;
  if (!error) {
    return (
      <>
        {delivery === "delivered" ? "Delivered" : "Sending"}
        {tries}
      </>
    );
  }
  return (
    <>
      <Badge tone="danger">Not delivered</Badge>
      {tries}
      <p className="danger prose">
        {sentence(error)}. {delivery === "pending" ? "It will be tried again." : "It will not be tried again."}
      </p>
    </>
  );
}
