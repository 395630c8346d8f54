import { Pencil, Plug, Plus, Trash2 } from "lucide-react";
import { useRights } from "../access/queries";
import { api } from "../api/client";
import { TokenNotice } from "../shell/TokenNotice";
import { Button, IconButton, Time } from "../ui/controls";
import { DeleteDialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { CONNECTION_TYPES, ConnectionDialog, settingText, useConnections } from "./ConnectionDialog";

function DeleteConnectionDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const remove = () => api.delete("/connections", { query: { name } });
  return (
    <DeleteDialog name={name} remove={remove} onClose={onClose}>
      Flows and scoring rules that name it stop working until another has its name.
    </DeleteDialog>
  );
}

export function ConnectionsTab() {
  const connections = useConnections();
  const [params, setParams] = useUrlState();
  const chosen = connections.data?.find((each) => each.name === params.get("connection"));
  const mayChange = useRights().onServer("admin");
  const dialog = mayChange && params.get("dialog");
  const close = () => setParams({ dialog: null, connection: null });
  return (
    <>
      <div className="bar">
        <span className="grow muted">A connection holds a model’s address and keys. All experiments share them.</span>
        {mayChange && (
          <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "connection" })}>
            Create connection
          </Button>
        )}
      </div>
      <TokenNotice action="Changing a connection" right="admin" />
      <Loaded query={connections}>
        {(all) =>
          all.length === 0 ? (
            <Empty icon={Plug} title="No connections yet">
              LLM nodes and the gallery’s judges need one. The judges look for the name “openai” first.
            </Empty>
          ) : (
            <Table headings={["Connection", "Type", "Settings", "Updated", ""]}>
              {all.map(({ name, type, configs, secrets, update_time }) => (
                <tr key={name}>
                  <td>
                    <strong className="prose">{name}</strong>
                  </td>
                  <td>{CONNECTION_TYPES[type] ?? type}</td>
                  <td className="mono muted prose">
                    {[
                      ...secrets.map((key) => `${key}: ••••••`),
                      ...Object.entries(configs).map(([key, value]) => `${key}: ${settingText(value)}`),
                    ].join("\n")}
                  </td>
                  <td className="muted">
                    <Time value={update_time} />
                  </td>
                  <td>
                    {mayChange && (
                      <span className="row tight end">
                        <IconButton
                          label="Edit"
                          icon={Pencil}
                          onClick={() => setParams({ dialog: "edit", connection: name })}
                        />
                        <IconButton
                          label="Delete"
                          icon={Trash2}
                          onClick={() => setParams({ dialog: "delete", connection: name })}
                        />
                      </span>
                    )}
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
      {dialog === "connection" && <ConnectionDialog onClose={close} />}
      {dialog === "edit" && chosen && <ConnectionDialog connection={chosen} onClose={close} />}
      {dialog === "delete" && chosen && <DeleteConnectionDialog name={chosen.name} onClose={close} />}
    </>
  );
}
