import { usePrefetchQuery } from "@tanstack/react-query";
import { FlaskConical, LogIn, LogOut, Plus, ShieldCheck, SunMoon, UserRound } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import { NavLink, Outlet, useNavigate } from "react-router";
import { useIdentity, useRights } from "../access/queries";
import { hasUnsavedEdits, SignInDialog, SignInNotice, SignInPage, SignOutDialog } from "../access/SignIn";
import { api, ApiError } from "../api/client";
import { ANONYMOUS, signOut, useUserName } from "../api/identity";
import { EXPERIMENTS, useExperiments } from "../api/queries";
import logo from "../logo.svg";
import { bind, Button, Field, IconButton } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuChoices, MenuItem } from "../ui/Menu";
import { Loaded } from "../ui/states";
import { useStored } from "../ui/stored";
import { Toasts } from "../ui/Toasts";
import { experimentUrl } from "./links";
import { WaitingNotice } from "./WaitingNotice";

const THEMES = { system: "Match the system", light: "Light", dark: "Dark" };

const useTheme = () => useStored<keyof typeof THEMES>("theme", "system");

function ThemeMenu() {
  const [theme, setTheme] = useTheme();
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
  const [asking, setAsking] = useState(false);
  const [, setParams] = useUrlState();
  if (identity?.verified) {
    const trigger = (
      <Button variant="quiet" className="grow" icon={UserRound}>
        <span className="clip">{identity.name}</span>
      </Button>
    );
    return (
      <>
        <Menu trigger={trigger}>
          <MenuItem icon={LogOut} onSelect={() => (hasUnsavedEdits() ? setAsking(true) : signOut())}>
            Sign out
          </MenuItem>
        </Menu>
        {asking && <SignOutDialog onClose={() => setAsking(false)} />}
      </>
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
  const [theme] = useTheme();
  useLayoutEffect(() => void (document.documentElement.dataset.theme = theme), [theme]);
  const identity = useIdentity();
  // Every page needs these too, so they do not wait for the identity.
  usePrefetchQuery(EXPERIMENTS);
  // A query forgets its error while it tries again, which must not take away a half-typed token.
  const [wasRefused, setWasRefused] = useState(false);
  const isRefused = identity.error instanceof ApiError && identity.error.status === 401;
  if (isRefused && !wasRefused) setWasRefused(true);
  if (isRefused || (wasRefused && !identity.data)) return <SignInPage />;
  return <Loaded query={identity}>{() => <Frame />}</Loaded>;
}

/** On a phone the list scrolls sideways, and must show the experiment that is open. */
const reveal = (name: HTMLElement | null) =>
  name?.parentElement?.scrollIntoView({ block: "nearest", inline: "nearest" });

function Frame() {
  const experiments = useExperiments();
  const [params, setParams] = useUrlState();
  const close = () => setParams({ dialog: null });
  const sorted = experiments.data?.toSorted((a, b) => a.name.localeCompare(b.name));
  // Write on an experiment that does not exist yet is the right to create it.
  const mayCreate = useRights()
    .experimentsWith("write")
    .some((granted) => granted === "*" || sorted?.every(({ name }) => name !== granted));
  return (
    <div className="shell">
      <aside className="sidebar">
        <div className="brand">
          <img src={logo} alt="" />
          evalog
        </div>
        <div className="row sidebar-title">
          <span className="grow">Experiments</span>
          {mayCreate && (
            <IconButton label="New experiment" icon={Plus} onClick={() => setParams({ dialog: "new-experiment" })} />
          )}
        </div>
        <nav aria-label="Experiments" className="grow scrolls">
          {sorted?.map((experiment) => (
            <NavLink key={experiment.experiment_id} to={experimentUrl(experiment)} title={experiment.name}>
              {({ isActive }) => (
                <>
                  <FlaskConical />
                  <span ref={isActive ? reveal : undefined} className="clip">
                    {experiment.name}
                  </span>
                </>
              )}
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
        <SignInNotice />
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
      {params.get("dialog") === "new-experiment" && mayCreate && <NewExperimentDialog onClose={close} />}
      <Toasts />
    </div>
  );
}
