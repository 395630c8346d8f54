import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "./controls";
import { sentence } from "./format";

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; actions?: ReactNode }) {
  return (
    <div className="empty">
      <props.icon />
      <h2>{props.title}</h2>
      {props.children && <p>{props.children}</p>}
      {props.actions && <div className="row">{props.actions}</div>}
    </div>
  );
}

export function Problem({ error }: { error: { message: string } | null | undefined }) {
  return (
    error && (
      <p role="alert" className="notice danger">
        <CircleAlert />
        <span>{sentence(error.message)}</span>
      </p>
    )
  );
}

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span className="skeleton" />
      <span className="skeleton" />
      <span className="skeleton" />
    </div>
  );
}

type Query<T> = Pick<UseQueryResult<T>, "data" | "error"> & { refetch: () => unknown };

function Failed({ query }: { query: Query<unknown> }) {
  const retry = <Button onClick={() => query.refetch()}>Try again</Button>;
  return (
    <Empty icon={CircleAlert} title="This could not be loaded" actions={retry}>
      <span role="alert">{sentence(query.error?.message ?? "")}</span>
    </Empty>
  );
}

/** A query's data, or why there is none. A failed refresh leaves the data, and whatever is being typed, in place. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failed query={query} /> : <Loading />;
}

export function ShowMore(props: {
  query: { hasNextPage: boolean; isFetching: boolean; fetchNextPage: () => unknown };
}) {
  const { query } = props;
  return (
    query.hasNextPage && (
      <Button className="show-more" disabled={query.isFetching} onClick={() => query.fetchNextPage()}>
        Show more
      </Button>
    )
  );
}
