import { FlaskConical, LogIn, LogOut, Plus, ShieldCheck, SunMoon, UserRound } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import { NavLink, Outlet, useNavigate } from "react-router";
import { useIdentity } from "../access/queries";
import { SignInDialog, SignInPage } from "../access/SignIn";
import { api, ApiError } from "../api/client";
import { ANONYMOUS, signOut, useUserName } from "../api/identity";
import { useExperiments } from "../api/queries";
import logo from "../logo.svg";
import { bind, Button, Field, IconButton } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuChoices, MenuItem } from "../ui/Menu";
import { useStored } from "../ui/stored";
import { Toasts } from "../ui/Toasts";
import { experimentUrl } from "./links";
import { WaitingNotice } from "./WaitingNotice";

const THEMES = { system: "Match the system", light: "Light", dark: "Dark" };

function ThemeMenu() {
  const [theme, setTheme] = useStored<keyof typeof THEMES>("theme", "system");
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  return (
    <Menu trigger={<IconButton label="Theme" icon={SunMoon} />}>
      <MenuChoices choices={THEMES} value={theme} onChange={setTheme} />
    </Menu>
  );
}

function UserNameDialog({ onClose }: { onClose: () => void }) {
  const [saved, save] = useUserName();
  const [name, setName] = useState(saved);
  return (
    <FormDialog
      title="Your name"
      submitLabel="Save"
      onSubmit={() => Promise.resolve(save(name.trim()))}
      onClose={onClose}
    >
      <Field label="Name" hint="History shows it beside your changes, marked as unverified.">
        <input autoFocus maxLength={255} placeholder={ANONYMOUS} {...bind(name, setName)} />
      </Field>
    </FormDialog>
  );
}

function NewExperimentDialog({ onClose }: { onClose: () => void }) {
  const [name, setName] = useState("");
  const url = useRef("/");
  const navigate = useNavigate();
  const create = async () => {
    url.current = experimentUrl(await api.post("/experiments", { body: { name: name.trim() } }));
  };
  return (
    <FormDialog
      title="Create experiment"
      submitLabel="Create"
      onSubmit={create}
      onDone={() => void navigate(url.current, { replace: true })}
      onClose={onClose}
    >
      <Field label="Name" hint="Traces whose service.name is this name arrive in it.">
        <input autoFocus required placeholder="support-bot" {...bind(name, setName)} />
      </Field>
    </FormDialog>
  );
}

function Account() {
  const { data: identity } = useIdentity();
  const [claimed] = useUserName();
  const [, setParams] = useUrlState();
  if (identity?.verified) {
    const trigger = (
      <Button variant="quiet" className="grow" icon={UserRound}>
        <span className="clip">{identity.name}</span>
      </Button>
    );
    return (
      <Menu trigger={trigger}>
        <MenuItem icon={LogOut} onSelect={signOut}>
          Sign out
        </MenuItem>
      </Menu>
    );
  }
  return (
    <>
      <Button variant="quiet" className="grow" icon={UserRound} onClick={() => setParams({ dialog: "name" })}>
        <span className="clip">{claimed || "Set your name"}</span>
      </Button>
      <IconButton label="Sign in with a token" icon={LogIn} onClick={() => setParams({ dialog: "sign-in" })} />
    </>
  );
}

export function Shell() {
  const { error } = useIdentity();
  return error instanceof ApiError && error.status === 401 ? <SignInPage /> : <Frame />;
}

function Frame() {
  const experiments = useExperiments();
  const [params, setParams] = useUrlState();
  const close = () => setParams({ dialog: null });
  const sorted = experiments.data?.toSorted((a, b) => a.name.localeCompare(b.name));
  return (
    <div className="shell">
      <aside className="sidebar">
        <div className="brand">
          <img src={logo} alt="" />
          evalog
        </div>
        <div className="row sidebar-title">
          <span className="grow">Experiments</span>
          <IconButton label="New experiment" icon={Plus} onClick={() => setParams({ dialog: "new-experiment" })} />
        </div>
        <nav aria-label="Experiments" className="grow scrolls">
          {sorted?.map((experiment) => (
            <NavLink key={experiment.experiment_id} to={experimentUrl(experiment)} title={experiment.name}>
              <FlaskConical />
              <span className="clip">{experiment.name}</span>
            </NavLink>
          ))}
        </nav>
        <nav aria-label="Server">
          <NavLink to="/access">
            <ShieldCheck />
            Access
          </NavLink>
        </nav>
        <div className="row tight">
          <Account />
          <ThemeMenu />
        </div>
      </aside>
      <main className="column">
        {experiments.isRefetchError ? (
          <p role="alert" className="bar warning">
            The server is not answering, so this page may be out of date. Trying again…
          </p>
        ) : (
          <WaitingNotice />
        )}
        <Outlet />
      </main>
      {params.get("dialog") === "name" && <UserNameDialog onClose={close} />}
      {params.get("dialog") === "sign-in" && <SignInDialog onClose={close} />}
      {params.get("dialog") === "new-experiment" && <NewExperimentDialog onClose={close} />}
      <Toasts />
    </div>
  );
}
