import { useMutation, useQuery } from "@tanstack/react-query";
import { ClipboardCheck, Copy, Download, Ellipsis, FlaskConical, History, Share2, Trash2 } from "lucide-react";
import { Link, useNavigate, useParams } from "react-router";
import { useRights } from "../access/queries";
import { api, type Api, send } from "../api/client";
import { saveAs } from "../api/download";
import { TOAST_ERRORS, useAction } from "../api/queries";
import { useExperiment, useMayRun } from "../shell/ExperimentPage";
import { flowUrl } from "../shell/links";
import { TokenNotice } from "../shell/TokenNotice";
import { Button, IconButton } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { ago } from "../ui/format";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuCheck, MenuItem } from "../ui/Menu";
import { Loaded } from "../ui/states";
import { CreateFlowDialog } from "./CreateFlowDialog";
import { useDraft, useDraftBase } from "./editor/draft";
import { Editor } from "./editor/Editor";
import { SaveFlowBar } from "./editor/SaveFlowBar";
import { TestDialog } from "./editor/TestDialog";
import { RunLinks, Sharing } from "./FlowsTab";
import { type Flow, flowQuery, isBuiltIn } from "./queries";
import { EvaluateWizard } from "./wizard/EvaluateWizard";

type Details = Api["FlowDetails"];

function DeleteFlowDialog({ flow: { flow_id, name }, onClose }: { flow: Flow; onClose: () => void }) {
  const [experiment, navigate] = [useExperiment(), useNavigate()];
  const remove = async () => {
    await api.delete("/flows/{flow_id}", { path: { flow_id } });
    await navigate(flowUrl(experiment), { replace: true });
    return `Deleted ${name}`;
  };
  return (
    <FormDialog title={`Delete ${name}?`} submitLabel="Delete" danger onSubmit={remove} onClose={onClose}>
      <p className="muted">All of its versions go. Its runs stay, with the files that they used.</p>
    </FormDialog>
  );
}

function VersionMenu({ details: { flow, version, versions } }: { details: Details }) {
  const [, setParams] = useUrlState();
  return (
    <Menu
      trigger={
        <Button variant="quiet" icon={History}>
          Version {version}
        </Button>
      }
    >
      {versions.map((each) => (
        <MenuCheck
          key={each.version}
          checked={each.version === version}
          onSelect={() => setParams({ version: each.version === flow.version ? null : each.version })}
        >
          <strong>{each.version}</strong> <span className="grow clip version-message">{each.message}</span>
          <span className="hint">{ago(each.time)}</span>
        </MenuCheck>
      ))}
    </Menu>
  );
}

function EarlierVersionBar({
  details: { flow, version, content },
  mayChange,
}: {
  details: Details;
  mayChange: boolean;
}) {
  const [, setParams] = useUrlState();
  const restore = useAction(async () => {
    const body = { base_version: flow.version, content, message: `Restored version ${version}` };
    const saved = await api.post("/flows/{flow_id}/versions", { path: { flow_id: flow.flow_id }, body });
    setParams({ version: null });
    return `Saved version ${saved.version}`;
  });
  return (
    <div className="bar accent">
      <span className="grow">
        Version {version} of {flow.version}, read-only.
      </span>
      {mayChange && version < flow.version && (
        <Button onClick={() => restore.mutate(undefined, TOAST_ERRORS)}>Restore this version</Button>
      )}
      <Button onClick={() => setParams({ version: null })}>{mayChange ? "Back to editing" : "Go to the newest"}</Button>
    </div>
  );
}

function OpenFlow({ details, pinned }: { details: Details; pinned: boolean }) {
  const { flow, version } = details;
  const [params, setParams] = useUrlState();
  const [rights, mayEvaluate] = [useRights(), useMayRun()];
  const mayRunCode = rights.onServer("run_code");
  const mayChange = mayRunCode && rights.is(flow.owner);
  const readOnly = !mayChange || pinned;
  const draft = useDraft(details, readOnly);
  const path = { flow_id: flow.flow_id };
  const download = useMutation({
    mutationFn: () => saveAs(send("get", "/flows/{flow_id}/archive", { path, query: { version } }), `${flow.name}.zip`),
    ...TOAST_ERRORS,
  });
  const share = useAction(async () => {
    const { shared } = await api.patch("/flows/{flow_id}", { path, body: { shared: !flow.shared } });
    return shared ? "Everyone on this server can now see it" : "It is private again";
  });
  const dialog = params.get("dialog");
  const opens = (name: string | null) => () => setParams({ dialog: name });
  return (
    <>
      <div className="bar">
        <Link to={flowUrl(useExperiment())}>Flows</Link>
        <span className="faint">/</span>
        <h2 className="clip">{flow.name}</h2>
        <Sharing flow={flow} />
        {!isBuiltIn(flow) && <VersionMenu details={details} />}
        <span className="grow" />
        <RunLinks flow={flow} />
        <Menu trigger={<IconButton label="More actions" icon={Ellipsis} />}>
          <MenuItem icon={Download} onSelect={download.mutate}>
            Download
          </MenuItem>
          {mayChange && (
            <>
              <MenuItem icon={Share2} onSelect={() => share.mutate(undefined, TOAST_ERRORS)}>
                {flow.shared ? "Make private" : "Share"}
              </MenuItem>
              <MenuItem icon={Trash2} onSelect={opens("delete")}>
                Delete
              </MenuItem>
            </>
          )}
        </Menu>
        {mayRunCode && (
          <Button icon={Copy} onClick={opens("clone")}>
            Clone
          </Button>
        )}
        {mayRunCode && (
          <Button icon={FlaskConical} onClick={opens("test")}>
            Test
          </Button>
        )}
        {mayEvaluate && (
          <Button variant="primary" icon={ClipboardCheck} onClick={opens("evaluate")}>
            Evaluate
          </Button>
        )}
      </div>
      <TokenNotice action="Saving, testing or running a flow" />
      {pinned && !isBuiltIn(flow) && <EarlierVersionBar details={details} mayChange={mayChange} />}
      <Editor draft={draft} />
      {draft.changed.length > 0 && <SaveFlowBar flow={flow} draft={draft} />}
      {dialog === "clone" && mayRunCode && <CreateFlowDialog source={flow} onClose={opens(null)} />}
      {dialog === "delete" && mayChange && <DeleteFlowDialog flow={flow} onClose={opens(null)} />}
      {dialog === "test" && mayRunCode && <TestDialog flowId={flow.flow_id} draft={draft} onClose={opens(null)} />}
      {dialog === "evaluate" && mayEvaluate && (
        <EvaluateWizard flow={details} unsaved={draft.changed.length > 0} onClose={opens(null)} />
      )}
    </>
  );
}

export function FlowPage() {
  const { flowId = "" } = useParams();
  const [params] = useUrlState();
  const pinned = Number(params.get("version")) || undefined;
  // Edits stay on the version that they were made to, whatever is saved meanwhile.
  const edited = useDraftBase(flowId);
  const details = useQuery({
    ...flowQuery(flowId, pinned ?? edited),
    // An editor with the focus keeps its text, which must not come to pass for an edit of a newer version.
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
    // The first keystroke changes the query, and must not take the editor away.
    placeholderData: (previous) => (previous?.flow.flow_id === flowId ? previous : undefined),
  });
  return (
    <Loaded query={details}>{(data) => <OpenFlow key={flowId} details={data} pinned={pinned !== undefined} />}</Loaded>
  );
}
