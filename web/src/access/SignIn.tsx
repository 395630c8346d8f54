import { useMutation } from "@tanstack/react-query";
import { type SubmitEvent, useState } from "react";
import { type Api, send } from "../api/client";
import { isSendable, signIn } from "../api/identity";
import logo from "../logo.svg";
import { bind, Button, Field } from "../ui/controls";
import { FormDialog } from "../ui/Dialog";
import { Problem } from "../ui/states";

async function signInWith(typed: string) {
  const bearer = typed.trim();
  if (!isSendable(bearer)) throw new Error("That is not a token.");
  const identity = (await (await send("get", "/access/identity", { bearer })).json()) as Api["Identity"];
  if (identity.sends_to.length > 0) throw new Error("That is an ingest token, which can only send traces.");
  signIn(bearer);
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
        <TokenField value={typed} onChange={setTyped} />
        <Problem error={attempt.error} />
        <Button type="submit" variant="primary" disabled={attempt.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
