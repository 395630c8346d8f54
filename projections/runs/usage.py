"""Adding up the model calls in a run's traces."""

from collections.abc import Sequence

from evalog.projections.runs.lines import current_lines
from evalog.projections.runs.states import RunState
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.api.provenance import MOST_MODELS, ModelCaller, ModelUsage
from evalog.schemas.api.runs import RunInfo
from evalog.schemas.names import to_ms


def traced_usage(
    database: Database, run: RunState, attempts: Sequence[RunInfo], more_trace_ids: Sequence[str]
) -> dict[ModelCaller, ModelUsage]:
    """The traces that the run's lines name are the app's, and the others are the scorers'.

    `attempts` are the run and those that it resumes, whose traces count if their lines were kept.
    `more_trace_ids` are those of lines that are not in the tables yet.
    """
    rows = database.query(
        f"""SELECT trace_id IN (SELECT trace_id FROM {current_lines(run)})
                       OR trace_id IN {{more:Array(String)}} AS is_app,
                   arraySlice(arraySort(groupUniqArrayArray(models)), 1, {MOST_MODELS}),
                   sum(ifNull(input_tokens, 0)), sum(ifNull(output_tokens, 0)), sumKahan(cost), sum(unpriced_calls)
            FROM traces FINAL
            WHERE day >= toDate(toDateTime({to_ms(attempts[-1].start_time) // 1000}, 'UTC')) AND listed
              AND run_id IN {{attempts:Array(String)}} AND (is_app OR run_id = {{run:String}})
              AND (cost IS NOT NULL OR unpriced_calls > 0)
            GROUP BY is_app ORDER BY is_app DESC""",
        {
            "run": run.info.run_id,
            "attempts": [each.run_id for each in attempts],
            "more": list(more_trace_ids),
        },
    )
    return {
        "app" if is_app else "scorers": ModelUsage(
            models=list(models), input_tokens=sent, output_tokens=got, cost=cost, unpriced_calls=unpriced
        )
        for is_app, models, sent, got, cost, unpriced in rows
    }
