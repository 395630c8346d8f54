import { useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { api, type Api } from "../api/client";
import { moment } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { describeGrant, describeKind } from "./queries";

const ACTIONS: Record<Api["AuditEntry"]["action"], string> = {
  create_token: "Created a token",
  revoke_token: "Revoked a token",
  add_grant: "Added a grant",
  remove_grant: "Removed a grant",
};

export function AuditView() {
  const audit = useQuery({ queryKey: ["audit"], queryFn: () => api.get("/access/audit", {}) });
  return (
    <Loaded query={audit}>
      {(entries) =>
        entries.length === 0 ? (
          <Empty icon={ScrollText} title="No changes yet">
            Each change to a token or a grant is listed here, for good.
          </Empty>
        ) : (
          <Table headings={["When", "Who", "Did", "For", "What"]}>
            {entries.map(({ time, actor, action, token, grant }, index) => (
              <tr key={entries.length - index}>
                <td className="muted">{moment(time)}</td>
                <td>{actor}</td>
                <td>{ACTIONS[action]}</td>
                <td>{(grant ?? token)?.principal}</td>
                <td className="prose" title={token?.token_id}>
                  {grant ? describeGrant(grant) : token && describeKind(token)}
                </td>
              </tr>
            ))}
          </Table>
        )
      }
    </Loaded>
  );
}
