import { useQuery } from "@tanstack/react-query";
import { api, type Api } from "../api/client";
import { pathOf } from "../api/commits";
import { exact } from "../json/exact";
import { JsonView } from "../json/JsonView";
import { Source } from "../records/Source";
import { Section, Time } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { useUrlState } from "../ui/hooks";
import { Loaded } from "../ui/states";
import { ChangeView, KindBadge } from "./ChangeView";
import { Actor } from "./Timeline";

function Made({ version, source }: Pick<Api["FieldBlame"], "version" | "source">) {
  return (
    <span className="row made">
      <strong>v{version.number}</strong>
      <span className="muted clip">
        <Actor {...version} /> · <Time value={version.time} />
      </span>
      {!source.human && <Source source={source} />}
    </span>
  );
}

function Blame({ fields }: { fields: Api["FieldBlame"][] }) {
  return (
    <Section title="Who set each field">
      <table className="table boxed blame">
        <tbody>
          {fields.map((each) => (
            <tr key={each.field}>
              <th scope="row">{each.field}</th>
              <td>
                <JsonView json={exact(each, "value")} />
              </td>
              <td>
                <Made {...each} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}

export function RecordHistoryDialog({ dataset, recordId }: { dataset: Api["DatasetInfo"]; recordId: string }) {
  const [params, setParams] = useUrlState();
  const request = { path: pathOf(dataset), query: { record_id: recordId, version: params.get("version") } };
  const query = useQuery({
    queryKey: ["record history", request],
    queryFn: async () => {
      const events = await api.get("/datasets/{dataset_id}/record-history", request);
      // A deleted record has no fields to blame.
      return { events, blame: events.at(-1)?.after && (await api.get("/datasets/{dataset_id}/blame", request)) };
    },
  });
  const subtitle = <span className="mono clip">{recordId}</span>;
  return (
    <Dialog title="Record history" subtitle={subtitle} size="large" onClose={() => setParams({ record: null })}>
      <Loaded query={query}>
        {({ events, blame }) => (
          <div className="dialog-body">
            {blame && <Blame fields={blame} />}
            <Section title="Changes">
              {events.toReversed().map((event) => (
                <article key={event.version.number} className="change">
                  <header className="row">
                    <KindBadge kind={event.kind} />
                    <span className="clip grow">{event.version.message}</span>
                    <Made {...event} />
                  </header>
                  <ChangeView change={event} />
                </article>
              ))}
            </Section>
          </div>
        )}
      </Loaded>
    </Dialog>
  );
}
