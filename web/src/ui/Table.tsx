import type { ReactNode } from "react";

interface TableProps {
  headings: string[];
  numeric?: string[];
  /** On a phone, each row becomes a card in which a cell's `data-title` is its heading. */
  cards?: boolean;
  footer?: ReactNode;
  children: ReactNode;
}

/** A short list that fills its page. An empty heading is that of the rows' actions; `numeric` ones sit right. */
export function Table(props: TableProps) {
  return (
    <div className={props.cards ? "grow scrolls as-cards" : "grow scrolls"}>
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
