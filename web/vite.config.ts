import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const server = process.env.EVALOG_URL ?? "http://127.0.0.1:4318";

export default defineConfig({
  plugins: [react()],
  // The Content-Security-Policy allows no data: URLs, so nothing is inlined.
  build: { outDir: "../evalog/server/web/static", emptyOutDir: true, assetsInlineLimit: 0, chunkSizeWarningLimit: 1500 },
  // The Host header stays as the browser sent it, so that it agrees with Origin.
  server: { proxy: { "/api": { target: server, changeOrigin: false } } },
});
