// The one way to the server. Paths, parameters, bodies and replies are typed by its OpenAPI description.
import { parse, stringify } from "../json/exact";
import { token, tokenRefused, userName } from "./identity";
import type { components, paths } from "./schema";

export type Api = components["schemas"];

type Method = "get" | "post" | "put" | "patch" | "delete";
type Routes = { [P in keyof paths as P extends `/api/v1${infer Rest}` ? Rest : never]: paths[P] };
type PathFor<M extends Method> = { [P in keyof Routes]: Routes[P][M] extends undefined ? never : P }[keyof Routes];
type Json<T> = { content: { "application/json": T } };
type Reply<Operation> = Operation extends { responses: { 200: Json<infer T> } } ? T : unknown;
type Options<Operation> = (Operation extends { parameters: infer P } ? P : never) &
  (Operation extends { requestBody: Json<infer T> } ? { body: T } : { body?: Blob }) & { signal?: AbortSignal };

interface Call {
  path?: Record<string, string>;
  query?: Record<string, string | number | boolean | string[] | null | undefined>;
  body?: unknown;
  /** A token to try, in place of the stored one. */
  bearer?: string;
  signal?: AbortSignal;
}

export class ApiError extends Error {
  constructor(
    message: string,
    readonly code: string,
    readonly details: Record<string, unknown> = {},
    readonly status?: number,
  ) {
    super(message);
  }
}

function urlOf(template: string, { path = {}, query = {} }: Call): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) if (each !== "") search.append(name, String(each));
  }
  return `/api/v1${template.replace(/\{(\w+)\}/g, (_, name: string) => encodeURIComponent(path[name] ?? ""))}?${search}`;
}

async function errorOf(response: Response): Promise<ApiError> {
  const fallback = { message: `The server answered with status ${response.status}.`, code: "unavailable" };
  const said = (await response.json().catch(() => ({}))) as Partial<ApiError>;
  const { message, code, details } = { ...fallback, ...said };
  return new ApiError(message, code, details, response.status);
}

/** The successful response, unread: for downloads and streams. */
export async function send(method: Method, template: keyof Routes, call: Call): Promise<Response> {
  const { body, signal } = call;
  const bearer = call.bearer ?? (await token());
  const response = await fetch(urlOf(template, call), {
    method: method.toUpperCase(),
    signal,
    body: body === undefined || body instanceof Blob ? body : stringify(body),
    headers: {
      "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json",
      "X-Evalog-Origin": "web",
      "X-Evalog-User": encodeURIComponent(userName()),
      ...(bearer && { Authorization: `Bearer ${bearer}` }),
    },
  }).catch((error: unknown) => {
    throw signal?.aborted ? error : new ApiError("The server cannot be reached. Is it running?", "unavailable");
  });
  if (response.ok) return response;
  const error = await errorOf(response);
  // The request is not repeated without the token, which would make one person's change under no name.
  if (error.status === 401 && bearer && !call.bearer) {
    tokenRefused(bearer, error.message, error.details.token_status === "expired");
  }
  throw error;
}

function caller<M extends Method>(method: M) {
  return async <P extends PathFor<M>>(path: P, options: Options<Routes[P][M]>) => {
    const response = await send(method, path, options);
    return parse((await response.text()) || "null") as Reply<Routes[P][M]>;
  };
}

export const api = {
  get: caller("get"),
  post: caller("post"),
  put: caller("put"),
  patch: caller("patch"),
  delete: caller("delete"),
};
