import { CircleAlert, Compass, ShieldCheck } from "lucide-react";
import { Link, Navigate, useLocation, useRouteError } from "react-router";
import { useExperiments } from "../api/queries";
import { Button } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { readStored } from "../ui/stored";
import { experimentUrl } from "./links";

export const LAST_EXPERIMENT = "last experiment";

/** Opens the experiment that was open last; else the first that someone made; else the default one. */
export function Home() {
  const { search } = useLocation();
  return (
    <Loaded query={useExperiments()}>
      {(all) => {
        const last = readStored(LAST_EXPERIMENT, "");
        const start = all.find((each) => each.experiment_id === last) ?? all[1] ?? all[0];
        return start ? <Navigate to={experimentUrl(start) + search} replace /> : <NothingGranted />;
      }}
    </Loaded>
  );
}

function NothingGranted() {
  return (
    <Empty icon={ShieldCheck} title="Nothing has been shared with you yet">
      Ask an admin for a grant on an experiment or a namespace. <Link to="/access/grants">See your grants</Link>.
    </Empty>
  );
}

export function NotFound() {
  return (
    <Empty icon={Compass} title="There is nothing at this address">
      Check the link, or <Link to="/">go to the start</Link>.
    </Empty>
  );
}

export function Crashed() {
  const error = useRouteError();
  const reload = <Button onClick={() => location.reload()}>Reload</Button>;
  return (
    <Empty icon={CircleAlert} title="The page met an error" actions={reload}>
      {error instanceof Error && error.message} Unsaved record edits are kept when you reload.
    </Empty>
  );
}
