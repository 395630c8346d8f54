import { KeyRound, LogIn, ScrollText, ShieldCheck } from "lucide-react";
import { Navigate, NavLink, useParams } from "react-router";
import { Button } from "../ui/controls";
import { useUrlState } from "../ui/hooks";
import { Empty, Loaded } from "../ui/states";
import { AuditView } from "./AuditView";
import { GrantsView } from "./GrantsView";
import { useIdentity } from "./queries";
import { TokensView } from "./TokensView";

const VIEWS = [
  { path: "tokens", title: "Tokens", icon: KeyRound, View: TokensView },
  { path: "grants", title: "Grants", icon: ShieldCheck, View: GrantsView },
  { path: "audit", title: "Audit", icon: ScrollText, View: AuditView },
];

export function AccessPage() {
  const { view } = useParams();
  const identity = useIdentity();
  const [, setParams] = useUrlState();
  const shown = VIEWS.find(({ path }) => path === view);
  if (!shown) return <Navigate to="/access/tokens" replace />;
  const signIn = (
    <Button variant="primary" icon={LogIn} onClick={() => setParams({ dialog: "sign-in" })}>
      Sign in
    </Button>
  );
  return (
    <>
      <title>Access · evalog</title>
      <header className="bar page-head">
        <h1>Access</h1>
        <nav className="tabs" aria-label="Access">
          {VIEWS.map((each) => (
            <NavLink key={each.path} to={`/access/${each.path}`}>
              <each.icon />
              {each.title}
            </NavLink>
          ))}
        </nav>
      </header>
      <Loaded query={identity}>
        {({ name, verified, rights }) =>
          verified ? (
            <shown.View name={name} isAdmin={rights.includes("admin")} />
          ) : (
            <Empty icon={KeyRound} title="Sign in to manage access" actions={signIn}>
              This server lets anyone on its machine read and change data. Tokens and grants need a token: the link that
              the server printed holds the owner’s.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
