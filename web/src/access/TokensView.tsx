import { useQuery } from "@tanstack/react-query";
import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { Badge, bind, Button, CopyButton, Field, options, Time } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { moment } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { describeKind } from "./queries";

type Token = Api["TokenInfo"];

const KINDS = { person: "A person", service: "A service", ingest: "An app that only sends traces" };
const LIFETIMES = { "": "Never", "1d": "In a day", "30d": "In 30 days", "90d": "In 90 days", "365d": "In a year" };

function CreateTokenDialog({ onClose }: { onClose: () => void }) {
  const [principal, setPrincipal] = useState("");
  const [kind, setKind] = useState("person");
  const [experiment, setExperiment] = useState("");
  const [lifetime, setLifetime] = useState("");
  const [description, setDescription] = useState("");
  const [issued, setIssued] = useState<Api["IssuedToken"]>();
  const create = async () => {
    const body = {
      principal: principal.trim(),
      kind: kind as Token["kind"],
      experiments: kind === "ingest" ? [experiment.trim()] : [],
      expires_in: lifetime || null,
      description,
    };
    setIssued(await api.post("/access/tokens", { body }));
  };
  if (issued) {
    return (
      <Dialog title={`Token for ${issued.info.principal}`} onClose={onClose}>
        <div className="dialog-body">
          <p className="muted">Copy it now. The server keeps only its hash, so it cannot be shown again.</p>
          <div className="row">
            <input className="mono grow" aria-label="New token" readOnly value={issued.token} />
            <CopyButton text={issued.token} label="Copy the token">
              Copy
            </CopyButton>
          </div>
        </div>
      </Dialog>
    );
  }
  return (
    <FormDialog title="Create token" submitLabel="Create" onSubmit={create} onClose={onClose} onDone={() => undefined}>
      <Field label="Name" hint="History shows it beside their changes. All tokens of one name share its grants.">
        <input autoFocus required maxLength={128} {...bind(principal, setPrincipal)} />
      </Field>
      <div className="fields">
        <Field label="For">
          <select {...bind(kind, setKind)}>{options(KINDS)}</select>
        </Field>
        <Field label="Expires">
          <select {...bind(lifetime, setLifetime)}>{options(LIFETIMES)}</select>
        </Field>
      </div>
      {kind === "ingest" && (
        <Field label="Experiment" hint="Where its traces and feedback go, or * for any. It can read nothing.">
          <input required {...bind(experiment, setExperiment)} />
        </Field>
      )}
      <Field label="Description">
        <input maxLength={255} placeholder="Where it is used" {...bind(description, setDescription)} />
      </Field>
    </FormDialog>
  );
}

function RevokeDialog({ token: { token_id, principal }, onClose }: { token: Token; onClose: () => void }) {
  const revoke = async () => {
    await api.delete("/access/tokens/{token_id}", { path: { token_id } });
    return `Revoked a token of ${principal}`;
  };
  return (
    <FormDialog title={`Revoke ${principal}’s token?`} submitLabel="Revoke" danger onSubmit={revoke} onClose={onClose}>
      <p className="muted">It stops working for good. If it is their last one, their rules and alerts stop too.</p>
    </FormDialog>
  );
}

function TokenRow({ token, now, onRevoke }: { token: Token; now: number; onRevoke: () => void }) {
  const expired = token.expire_time !== null && Date.parse(token.expire_time) <= now;
  const ended = token.revoke_time ? "Revoked" : expired && "Expired";
  return (
    <tr>
      <td>
        <strong>{token.principal}</strong>
        <p className="muted prose">{token.description}</p>
      </td>
      <td className="prose">{describeKind(token)}</td>
      <td>{ended ? <Badge>{ended}</Badge> : <Badge tone="success">Active</Badge>}</td>
      <td className="muted">
        <Time value={token.create_time} /> by {token.created_by}
      </td>
      <td className="muted">{token.expire_time ? moment(token.expire_time) : "Never"}</td>
      <td>
        <span className="row end">
          {!ended && (
            <Button variant="quiet" onClick={onRevoke}>
              Revoke
            </Button>
          )}
        </span>
      </td>
    </tr>
  );
}

export function TokensView({ isAdmin }: { isAdmin: boolean }) {
  const tokens = useQuery({ queryKey: ["tokens"], queryFn: () => api.get("/access/tokens", {}) });
  const [creating, setCreating] = useState(false);
  const [revoking, setRevoking] = useState<Token>();
  return (
    <>
      <div className="bar">
        <span className="grow muted">
          {isAdmin ? "A token signs in a person, a service or an app." : "These are yours. An admin creates new ones."}
        </span>
        {isAdmin && (
          <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
            Create token
          </Button>
        )}
      </div>
      <Loaded query={tokens}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={KeyRound} title="No tokens yet">
              Create one for each person and service, then give them grants.
            </Empty>
          ) : (
            <Table headings={["Name", "Kind", "Status", "Created", "Expires", ""]}>
              {all.toReversed().map((token) => (
                <TokenRow
                  key={token.token_id}
                  token={token}
                  now={tokens.dataUpdatedAt}
                  onRevoke={() => setRevoking(token)}
                />
              ))}
            </Table>
          )
        }
      </Loaded>
      {creating && <CreateTokenDialog onClose={() => setCreating(false)} />}
      {revoking && <RevokeDialog token={revoking} onClose={() => setRevoking(undefined)} />}
    </>
  );
}
