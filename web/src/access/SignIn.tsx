import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { signIn, signOut, useSignInNotice } from "../api/identity";
import logo from "../logo.svg";
import { bind, Button, Field, IconButton } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Problem } from "../ui/states";
import { checkToken } from "./tokens";

async function signInWith(typed: string) {
  await checkToken(typed.trim());
  signIn(typed.trim());
}

export function SignInNotice() {
  const [notice, setNotice] = useSignInNotice();
  return (
    notice && (
      <div role="status" className="notice warning sign-in-notice">
        <span className="grow">{notice}</span>
        <IconButton label="Dismiss" icon={X} onClick={() => setNotice("")} />
      </div>
    )
  );
}

/** Whether some part of the page would object to its being closed. */
export const hasUnsavedEdits = () => !dispatchEvent(new Event("beforeunload", { cancelable: true }));

export function SignOutDialog({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="You have unsaved changes" onClose={onClose}>
      <p className="dialog-body">Signing out discards them, here and in this browser’s other tabs.</p>
      <footer>
        <Button variant="danger" onClick={signOut}>
          Discard and sign out
        </Button>
        <Button autoFocus onClick={onClose}>
          Keep editing
        </Button>
      </footer>
    </Dialog>
  );
}

function TokenField({ value, onChange }: { value: string; onChange: (value: string) => void }) {
  return (
    <Field label="Token" hint="An admin makes one for you. This browser keeps it until you sign out.">
      <input type="password" autoComplete="current-password" autoFocus required {...bind(value, onChange)} />
    </Field>
  );
}

export function SignInDialog({ onClose }: { onClose: () => void }) {
  const [typed, setTyped] = useState("");
  return (
    <FormDialog title="Sign in" submitLabel="Sign in" onSubmit={() => signInWith(typed)} onClose={onClose}>
      <TokenField value={typed} onChange={setTyped} />
    </FormDialog>
  );
}

/** Stands in for the whole app, and keeps its address, where the server shows nothing without a token. */
export function SignInPage() {
  const [typed, setTyped] = useState("");
  const attempt = useMutation({ mutationFn: signInWith });
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    attempt.mutate(typed);
  };
  return (
    <main className="sign-in">
      <title>Sign in · evalog</title>
      <form onSubmit={submit}>
        <h1 className="row">
          <img src={logo} alt="" width={24} />
          Sign in to evalog
        </h1>
        <SignInNotice />
        <TokenField value={typed} onChange={setTyped} />
        <Problem error={attempt.error} />
        <Button type="submit" variant="primary" disabled={attempt.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
