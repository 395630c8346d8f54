import { KeyRound } from "lucide-react";
import { type Right, useIdentity } from "../access/queries";

/** Says beforehand that `action` will be refused, so that nobody fills in a form to learn it. */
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
