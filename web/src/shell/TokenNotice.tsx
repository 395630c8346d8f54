import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { api } from "../api/client";
import { useStored } from "../ui/stored";

/** Says beforehand that `action` will be refused, so that nobody fills in a form to learn it. */
export function TokenNotice({ action }: { action: string }) {
  const [token] = useStored("token", "");
  const { data } = useQuery({ queryKey: ["identity", token], queryFn: () => api.get("/access/identity", {}) });
  return (
    data?.rights.includes("run_code") === false && (
      <p className="notice warning">
        <KeyRound />
        <span>{action} needs the owner’s token. Open the link that the server printed when it started.</span>
      </p>
    )
  );
}
