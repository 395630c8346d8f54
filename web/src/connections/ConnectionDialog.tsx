import { useQuery } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { api, type Api } from "../api/client";
import { POLL_MS } from "../api/queries";
import { bind, Button, Field, IconButton, options } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";

export const CONNECTION_TYPES: Record<string, string> = {
  open_ai: "OpenAI or compatible",
  azure_open_ai: "Azure OpenAI",
  custom: "Custom keys",
};

const MODELS = { model: "Default model", embedding_model: "Default embedding model" };
const USUAL_KEYS: Record<string, Record<string, string>> = {
  open_ai: { api_key: "API key", base_url: "Base URL", organization: "Organization", ...MODELS },
  azure_open_ai: { api_key: "API key", api_base: "Endpoint", api_version: "API version", ...MODELS },
};

interface Entry {
  key: string;
  value: string;
  secret: boolean;
  /** What the server has: a setting's text, or "" for a secret, whose value never comes back. */
  saved?: string;
}

export const useConnections = () =>
  useQuery({ queryKey: ["connections"], queryFn: () => api.get("/connections", {}), refetchInterval: POLL_MS });

export const settingText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

function entriesOf(type: string, connection?: Api["ConnectionInfo"]): Entry[] {
  const usual = Object.keys(USUAL_KEYS[type] ?? {});
  const keys = usual.length ? usual : [...(connection?.secrets ?? []), ...Object.keys(connection?.configs ?? {})];
  return keys.map((key) => {
    if (connection?.secrets.includes(key)) return { key, value: "", secret: true, saved: "" };
    const saved = connection?.configs[key] === undefined ? undefined : settingText(connection.configs[key]);
    return { key, value: saved ?? "", secret: key === "api_key" && saved === undefined, saved };
  });
}

function ValueInput({ entry, onChange, ...rest }: { entry: Entry; onChange: (value: string) => void; id?: string }) {
  return (
    <input
      aria-label={rest.id ? undefined : "Value"}
      className={rest.id ? undefined : "grow"}
      type={entry.secret ? "password" : "text"}
      autoComplete={entry.secret ? "new-password" : "off"}
      placeholder={entry.secret && entry.saved !== undefined ? "Saved. Leave empty to keep it" : undefined}
      {...bind(entry.value, onChange)}
      {...rest}
    />
  );
}

interface ConnectionDialogProps {
  connection?: Api["ConnectionInfo"];
  onCreated?: (name: string) => void;
  onClose: () => void;
}

export function ConnectionDialog({ connection, onCreated, onClose }: ConnectionDialogProps) {
  const [name, setName] = useState(connection?.name ?? "");
  const [type, setType] = useState(connection?.type ?? "open_ai");
  // By type, so that trying another type loses nothing that was typed.
  const [typed, setTyped] = useState<Record<string, Entry[]>>({});
  const [removed, setRemoved] = useState<Entry[]>([]);
  const entries = typed[type] ?? entriesOf(type, connection);
  const setEntries = (next: Entry[]) => setTyped({ ...typed, [type]: next });
  const change = (index: number, changes: Partial<Entry>) =>
    setEntries(entries.map((entry, at) => (at === index ? { ...entry, ...changes } : entry)));
  const remove = (entry: Entry) => {
    setEntries(entries.filter((each) => each !== entry));
    if (entry.saved !== undefined) setRemoved([...removed, entry]);
  };

  const save = async () => {
    const changed = entries.filter((entry) => entry.value !== (entry.saved ?? ""));
    const sent = [...removed.map((entry) => ({ ...entry, value: "" })), ...changed];
    const part = (secret: boolean) =>
      Object.fromEntries(sent.filter((each) => each.secret === secret).map((each) => [each.key, each.value || null]));
    const body = { name: connection?.name ?? name.trim(), configs: part(false), secrets: part(true) };
    await (connection ? api.patch("/connections", { body }) : api.post("/connections", { body: { ...body, type } }));
    onCreated?.(body.name);
    return `Saved ${body.name}`;
  };

  const labels = USUAL_KEYS[type];
  return (
    <FormDialog
      title={connection ? `Edit ${connection.name}` : "Create connection"}
      submitLabel="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {!connection && (
        <div className="fields">
          <Field label="Name">
            <input autoFocus required placeholder="openai" {...bind(name, setName)} />
          </Field>
          <Field label="Type">
            <select {...bind(type, setType)}>{options(CONNECTION_TYPES)}</select>
          </Field>
        </div>
      )}
      {entries.map((entry, index) => {
        const value = <ValueInput entry={entry} onChange={(text) => change(index, { value: text })} />;
        const isSaved = entry.saved !== undefined;
        return labels ? (
          <Field key={entry.key} label={labels[entry.key] ?? entry.key}>
            {value}
          </Field>
        ) : (
          <div key={index} className="row">
            <input
              aria-label="Key"
              placeholder="Key"
              size={12}
              required
              readOnly={isSaved}
              {...bind(entry.key, (key) => change(index, { key }))}
            />
            {value}
            <label className="row">
              <input
                type="checkbox"
                checked={entry.secret}
                disabled={isSaved}
                onChange={() => change(index, { secret: !entry.secret })}
              />
              Secret
            </label>
            <IconButton label="Remove key" icon={X} onClick={() => remove(entry)} />
          </div>
        );
      })}
      {!labels && (
        <div>
          <Button icon={Plus} onClick={() => setEntries([...entries, { key: "", value: "", secret: true }])}>
            Add key
          </Button>
        </div>
      )}
      <p className="hint">Secrets are stored encrypted and never shown again. Other settings are stored in clear.</p>
    </FormDialog>
  );
}
