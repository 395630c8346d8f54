import { useQuery } from "@tanstack/react-query";
import { Columns3, Rows3 } from "lucide-react";
import { api, send } from "../api/client";
import { Button } from "../ui/controls";
import { DownloadMenu } from "../ui/DownloadMenu";
import { ago, plural } from "../ui/format";
import { Grid } from "../ui/Grid";
import { useUrlState } from "../ui/hooks";
import { Menu, MenuCheck } from "../ui/Menu";
import { Empty, Loading, Problem } from "../ui/states";
import { useLoadedRange } from "../ui/useLoadedRange";
import { FilterBox } from "./FilterBox";
import { type Line, lineColumns } from "./lineColumns";
import { LineDialog } from "./LineDialog";
import { following } from "./queries";
import { useOpenRun } from "./RunPage";
import { useAppended } from "./useAppended";

const FORMATS = { csv: "CSV", tsv: "TSV", jsonl: "JSON Lines" };

export function OutputsView() {
  const { run, evaluations } = useOpenRun();
  const [params, setParams] = useUrlState();
  const { offset: start, limit, scrolledTo } = useLoadedRange();
  const { appended, toggle, isPending } = useAppended(run);
  const appendedIds = appended.map((each) => each.run_id);
  const path = { run_id: run.run_id };
  const matching = { evaluation: appendedIds, filter: params.get("filter") };
  // Only when sorted does `start` count rows rather than name a line, and line numbers may have gaps.
  const sort = params.get("sort") ?? "number";
  const page = useQuery({
    ...following([run, ...appended], "lines", matching, sort, start),
    queryFn: async ({ signal }) => {
      const [{ lines }, { count }] = await Promise.all([
        api.get("/runs/{run_id}/lines", { path, query: { ...matching, sort, start, limit }, signal }),
        api.get("/runs/{run_id}/lines/count", { path, query: matching, signal }),
      ]);
      return { lines, count, start };
    },
    enabled: !isPending,
    gcTime: 5000,
  });
  const exported = (format: string) =>
    send("get", "/runs/{run_id}/export", { path, query: { ...matching, sort, format } });
  const open = (line: Line) => setParams({ line: line.number });
  const { data } = page;
  return (
    <>
      <div className="bar">
        <FilterBox example="status = 'failed' OR text CONTAINS 'refund'" />
        <Menu
          trigger={
            <Button icon={Columns3} disabled={evaluations.length === 0}>
              Append related results
            </Button>
          }
        >
          {evaluations.map(({ run_id, name, start_time }) => (
            <MenuCheck key={run_id} stayOpen checked={appendedIds.includes(run_id)} onSelect={() => toggle(run_id)}>
              <span className="grow">{name}</span> <span className="hint">{ago(start_time)}</span>
            </MenuCheck>
          ))}
        </Menu>
        <DownloadMenu formats={FORMATS} name={run.name} request={exported} />
      </div>
      <Problem error={page.error} />
      {!data && !page.error && <Loading />}
      {data && (
        <>
          <Grid
            label="Lines"
            columns={lineColumns(data.lines, appended, open)}
            count={data.count}
            rowHeight={52}
            rowAt={(index) => data.lines[index - data.start]}
            idOf={(line) => String(line.number)}
            onWindow={scrolledTo}
            onOpen={open}
            sort={params.get("sort") ?? ""}
            onSort={(next) => setParams({ sort: next })}
            empty={<Empty icon={Rows3} title={matching.filter ? "No line matches" : "No line has finished"} />}
          />
          <div className="bar status">{plural(data.count, "line")}</div>
        </>
      )}
      {params.has("line") && <LineDialog number={Number(params.get("line"))} />}
    </>
  );
}
