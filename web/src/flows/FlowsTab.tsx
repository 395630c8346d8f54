import { Copy, Plus, Upload } from "lucide-react";
import { Link } from "react-router";
import { useRights } from "../access/queries";
import { useExperiment } from "../shell/ExperimentPage";
import { flowUrl, runUrl } from "../shell/links";
import { TokenNotice } from "../shell/TokenNotice";
import { Badge, Button, SearchBox, Section, Time } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { CreateFlowDialog } from "./CreateFlowDialog";
import { type Flow, isBuiltIn, shortName, useFlows } from "./queries";

export function RunLinks({ flow }: { flow: Flow }) {
  const runs = `${runUrl(useExperiment())}?flow=${flow.flow_id}`;
  if (useRights().experimentsWith("read").length === 0) return null;
  return (
    <>
      <Link className="button quiet" to={runs}>
        View runs
      </Link>
      <Link className="button quiet" to={`${runs}&latest`}>
        Latest outputs
      </Link>
    </>
  );
}

export const Sharing = ({ flow }: { flow: Flow }) => (
  <Badge tone={flow.shared ? "accent" : undefined}>
    {isBuiltIn(flow) ? "Built in" : flow.shared ? "Shared" : "Private"}
  </Badge>
);

function KeptFlow({ flow }: { flow: Flow }) {
  return (
    <li className="row">
      <span className="column grow">
        <span className="row">
          <Link className="clip" to={flowUrl(useExperiment(), flow.flow_id)}>
            <strong>{flow.name}</strong>
          </Link>
          <Sharing flow={flow} />
        </span>
        <span className="hint clip">{flow.description}</span>
      </span>
      <span className="hint">
        Version {flow.version}, by {flow.owner}, {flow.update_time && <Time value={flow.update_time} />}
      </span>
      <RunLinks flow={flow} />
    </li>
  );
}

function GalleryCard({ flow, onClone }: { flow: Flow; onClone?: () => void }) {
  return (
    <li className="card stack">
      <strong>{shortName(flow)}</strong>
      <p className="muted grow">{flow.description}</p>
      <div className="row tight">
        {onClone && (
          <Button icon={Copy} onClick={onClone}>
            Clone
          </Button>
        )}
        <Link className="button quiet" to={flowUrl(useExperiment(), flow.flow_id)}>
          View details
        </Link>
      </div>
    </li>
  );
}

export function FlowsTab() {
  const flows = useFlows();
  const [params, setParams] = useUrlState();
  const mayCreate = useRights().onServer("run_code");
  const [search, dialog] = [params.get("search") ?? "", mayCreate && params.get("dialog")];
  const source = mayCreate && flows.data?.find((each) => each.flow_id === params.get("clone"));
  const close = () => setParams({ dialog: null, clone: null });
  return (
    <>
      <div className="bar">
        <SearchBox
          label="Search flows"
          value={search}
          onChange={(text) => setParams({ search: text }, { replace: true })}
        />
        <span className="grow" />
        {mayCreate && (
          <Button icon={Upload} onClick={() => setParams({ dialog: "upload" })}>
            Upload
          </Button>
        )}
        {mayCreate && (
          <Button variant="primary" icon={Plus} onClick={() => setParams({ dialog: "flow" })}>
            Create flow
          </Button>
        )}
      </div>
      <TokenNotice action="Saving or running a flow, and seeing private ones," />
      <Loaded query={flows}>
        {(all) => {
          const found = all.filter((each) =>
            `${each.name} ${each.description}`.toLowerCase().includes(search.toLowerCase()),
          );
          const kept = found.filter((each) => !isBuiltIn(each));
          return (
            <div className="grow scrolls flow-library">
              <Section title="Your flows, and shared ones">
                <ul className="card kept-flows">
                  {kept.map((flow) => (
                    <KeptFlow key={flow.flow_id} flow={flow} />
                  ))}
                  {kept.length === 0 && (
                    <li className="muted">
                      {search
                        ? "No flow matches."
                        : mayCreate
                          ? "None yet. Create one, upload a folder, or clone one from the gallery."
                          : "None yet."}
                    </li>
                  )}
                </ul>
              </Section>
              <Section title="Gallery">
                <ul className="flow-gallery">
                  {found.filter(isBuiltIn).map((flow) => (
                    <GalleryCard
                      key={flow.flow_id}
                      flow={flow}
                      onClone={mayCreate ? () => setParams({ clone: flow.flow_id }) : undefined}
                    />
                  ))}
                </ul>
              </Section>
            </div>
          );
        }}
      </Loaded>
      {(dialog === "flow" || dialog === "upload") && <CreateFlowDialog upload={dialog === "upload"} onClose={close} />}
      {source && <CreateFlowDialog source={source} onClose={close} />}
    </>
  );
}
