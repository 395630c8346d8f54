import { useQuery } from "@tanstack/react-query";
import { Plus, ShieldCheck } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { bind, Button, Field, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { describeGrant, type Right, useMay } from "./queries";

type Grant = Api["Grant"];
type Scope = "namespace" | "experiment" | "server";

const MEANINGS: Record<Scope, Partial<Record<Right, string>>> = {
  namespace: {
    read: "See its datasets and their history",
    write: "Read, and change records",
    create: "Write, create datasets, and delete their own",
    manage: "Create, delete any dataset, and grant",
  },
  experiment: {
    read: "See its traces, runs and dashboard",
    write: "Read, and add traces, feedback, runs and alerts",
    manage: "Write, delete traces, and grant",
  },
  server: {
    monitor: "Read the status and Prometheus metrics",
    configure: "Set prices and retention",
    run_code: "Run code on the server, and use connections and webhooks",
    admin: "Everything, tokens included",
  },
};
const HINTS = { namespace: "catalog.schema, catalog.* or *", experiment: "A name, or * for all" };

const scopeOf = (grant: Grant): Scope => (grant.namespace ? "namespace" : grant.experiment ? "experiment" : "server");

function AddGrantDialog({ isAdmin, onClose }: { isAdmin: boolean; onClose: () => void }) {
  const [principal, setPrincipal] = useState("");
  const [scope, setScope] = useState<Scope>("namespace");
  const [name, setName] = useState("");
  const [chosen, setChosen] = useState("");
  const meanings = MEANINGS[scope];
  const rights = Object.keys(meanings);
  const right = (rights.includes(chosen) ? chosen : rights[0]) as Right;
  const scopes = { namespace: "A namespace", experiment: "An experiment", ...(isAdmin && { server: "The server" }) };
  const add = async () => {
    const body = { principal: principal.trim(), right, ...(scope !== "server" && { [scope]: name.trim() }) };
    await api.post("/access/grants", { body });
    return `Granted ${describeGrant(body)}`;
  };
  return (
    <FormDialog title="Add grant" submitLabel="Grant" onSubmit={add} onClose={onClose}>
      <Field label="To" hint="The name of their token.">
        <input autoFocus required {...bind(principal, setPrincipal)} />
      </Field>
      <div className="fields">
        <Field label="On">
          <select {...bind(scope, (next) => setScope(next as Scope))}>{options(scopes)}</select>
        </Field>
        {scope !== "server" && (
          <Field label="Name">
            <input required placeholder={HINTS[scope]} {...bind(name, setName)} />
          </Field>
        )}
      </div>
      <Field label="Right" hint={`${meanings[right]}.`}>
        <select {...bind(right, setChosen)}>{options(Object.fromEntries(rights.map((each) => [each, each])))}</select>
      </Field>
      {right === "run_code" && (
        <p className="notice warning">Their code is not sandboxed: it can read whatever the server’s process can.</p>
      )}
    </FormDialog>
  );
}

function RemoveGrantDialog({ grant, onClose }: { grant: Grant; onClose: () => void }) {
  const remove = async () => {
    await api.post("/access/grants/remove", { body: grant });
    return "Removed the grant";
  };
  return (
    <FormDialog title="Remove this grant?" submitLabel="Remove" danger onSubmit={remove} onClose={onClose}>
      <p className="muted">
        {grant.principal} loses {describeGrant(grant)}. Their rules and alerts that need it stop.
      </p>
    </FormDialog>
  );
}

function RemoveIfManaged({ grant: { namespace, experiment }, onRemove }: { grant: Grant; onRemove: () => void }) {
  const may = useMay(experiment ? { experiment } : { namespace: namespace ?? "" });
  return may("manage") && <RemoveButton onRemove={onRemove} />;
}

const RemoveButton = ({ onRemove }: { onRemove: () => void }) => (
  <Button variant="quiet" onClick={onRemove}>
    Remove
  </Button>
);

export function GrantsView({ name, isAdmin }: { name: string; isAdmin: boolean }) {
  const grants = useQuery({ queryKey: ["grants"], queryFn: () => api.get("/access/grants", {}) });
  const [adding, setAdding] = useState(false);
  const [removing, setRemoving] = useState<Grant>();
  const manages = isAdmin || grants.data?.some((each) => each.principal === name && each.right === "manage");
  return (
    <>
      <div className="bar">
        <span className="grow muted">
          {manages ? "Nobody can do more than is granted here." : "This is what you may do. Ask an admin for more."}
        </span>
        {manages && (
          <Button variant="primary" icon={Plus} onClick={() => setAdding(true)}>
            Add grant
          </Button>
        )}
      </div>
      <Loaded query={grants}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={ShieldCheck} title="No grants yet" />
          ) : (
            <Table headings={["Name", "Right", "On", "Allows", ""]}>
              {all
                .toSorted((a, b) => a.principal.localeCompare(b.principal))
                .map((grant) => {
                  const scope = scopeOf(grant);
                  const remove = () => setRemoving(grant);
                  return (
                    <tr key={`${grant.principal} ${describeGrant(grant)}`}>
                      <td>
                        <strong>{grant.principal}</strong>
                      </td>
                      <td>{grant.right}</td>
                      <td className="prose">
                        <span className="muted">{scope}</span> {grant.namespace ?? grant.experiment}
                      </td>
                      <td className="muted">{MEANINGS[scope][grant.right]}</td>
                      <td>
                        <span className="row end">
                          {isAdmin ? (
                            <RemoveButton onRemove={remove} />
                          ) : (
                            manages && scope !== "server" && <RemoveIfManaged grant={grant} onRemove={remove} />
                          )}
                        </span>
                      </td>
                    </tr>
                  );
                })}
            </Table>
          )
        }
      </Loaded>
      {adding && <AddGrantDialog isAdmin={isAdmin} onClose={() => setAdding(false)} />}
      {removing && <RemoveGrantDialog grant={removing} onClose={() => setRemoving(undefined)} />}
    </>
  );
}
