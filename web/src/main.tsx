import "@fontsource-variable/inter";
import { QueryClientProvider } from "@tanstack/react-query";
import { setNonce } from "get-nonce";
import { createRoot } from "react-dom/client";
import { createBrowserRouter } from "react-router";
import { RouterProvider } from "react-router/dom";
import { followTokenLink } from "./access/tokens";
import { session, watchSession } from "./api/identity";
import { queryClient } from "./api/queries";
import { ROUTES } from "./shell/routes";
import "./styles/index.css";

setNonce(document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? "");

const root = createRoot(document.getElementById("root")!);
let isLeaving = false;
session.addEventListener("signed in", () => void queryClient.invalidateQueries());
session.addEventListener("leaving", () => {
  isLeaving = true;
  root.unmount();
});
watchSession();
addEventListener("hashchange", () => void followTokenLink());

void followTokenLink().then(() => {
  if (isLeaving) return;
  root.render(
    <QueryClientProvider client={queryClient}>
      <RouterProvider router={createBrowserRouter(ROUTES)} />
    </QueryClientProvider>,
  );
});
