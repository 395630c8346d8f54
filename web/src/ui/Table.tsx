import type { ReactNode } from "react";

/** A short list that fills its page. An empty heading is that of the rows' actions; `numeric` ones sit right. */
export function Table(props: { headings: string[]; numeric?: string[]; footer?: ReactNode; children: ReactNode }) {
  return (
    <div className="grow scrolls">
      <table className="table">
        <thead>
          <tr>
            {props.headings.map((heading, index) => (
              <th
                key={index}
                className={props.numeric?.includes(heading) ? "numeric" : undefined}
                aria-label={heading ? undefined : "Actions"}
              >
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
      {props.footer}
    </div>
  );
}
