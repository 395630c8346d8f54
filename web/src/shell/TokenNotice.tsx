import { KeyRound } from "lucide-react";
import { type Right, useIdentity } from "../access/queries";

/** Says why `action` is not offered, and how to get the right to it. */
export function TokenNotice({ action, right = "run_code" }: { action: string; right?: Right }) {
  const { data } = useIdentity();
  return (
    data?.rights.includes(right) === false && (
      <p className="notice warning">
        <KeyRound />
        <span>
          {data.verified
            ? `${action} needs the right ${right}, which an admin can grant.`
            : `${action} needs the owner’s token. Open the link that the server printed when it started, or sign in.`}
        </span>
      </p>
    )
  );
}
