import "@fontsource-variable/inter";
import { QueryClientProvider } from "@tanstack/react-query";
import { setNonce } from "get-nonce";
import { createRoot } from "react-dom/client";
import { createBrowserRouter } from "react-router";
import { RouterProvider } from "react-router/dom";
import { adoptTokenFromUrl } from "./api/identity";
import { queryClient } from "./api/queries";
import { ROUTES } from "./shell/routes";
import "./styles/index.css";

setNonce(document.querySelector<HTMLMetaElement>("meta[name=style-nonce]")?.content ?? "");
adoptTokenFromUrl();
addEventListener("hashchange", adoptTokenFromUrl);

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={queryClient}>
    <RouterProvider router={createBrowserRouter(ROUTES)} />
  </QueryClientProvider>,
);
