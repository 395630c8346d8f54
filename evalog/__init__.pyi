# The public names, grouped by module. __init__.py parses this file on every import, and one statement a name is slower.
# ruff: noqa: I001
from .dependencies import MissingDependencyError as MissingDependencyError
from .evaluation.scorers.base import Category as Category, Feedback as Feedback, Scorer as Scorer
from .evaluation.scorers.flows import FlowScorer as FlowScorer, default_scorers as default_scorers
from .evaluation.scorers.functions import scorer as scorer
from .flows.loading.flow import (
    clone_flow as clone_flow,
    gallery_names as gallery_names,
    init_flow as init_flow,
    load_flow as load_flow,
)
from .flows.tools import (
    SkipRow as SkipRow,
    ToolProvider as ToolProvider,
    log_metric as log_metric,
    tool as tool,
)
from .models.connections import (
    AzureOpenAIConnection as AzureOpenAIConnection,
    Connection as Connection,
    CustomConnection as CustomConnection,
    CustomStrongTypeConnection as CustomStrongTypeConnection,
    OpenAIConnection as OpenAIConnection,
    Secret as Secret,
    ServerlessConnection as ServerlessConnection,
)
from .schemas.api.datasets import Change as Change, Version as Version
from .schemas.api.runs import Line as Line
from .schemas.errors import (
    AlreadyExistsError as AlreadyExistsError,
    ConflictError as ConflictError,
    EvalogError as EvalogError,
    IntegrityError as IntegrityError,
    InvalidInputError as InvalidInputError,
    NotFoundError as NotFoundError,
    PermissionDeniedError as PermissionDeniedError,
    UnavailableError as UnavailableError,
)
from .schemas.records import Record as Record
from .schemas.traces import Trace as Trace
from .sdk.administration.access import (
    access_audit as access_audit,
    add_grant as add_grant,
    create_token as create_token,
    list_grants as list_grants,
    list_tokens as list_tokens,
    remove_grant as remove_grant,
    revoke_token as revoke_token,
    whoami as whoami,
)
from .sdk.administration.connections import (
    create_connection as create_connection,
    delete_connection as delete_connection,
    get_connection as get_connection,
    list_connections as list_connections,
    update_connection as update_connection,
)
from .sdk.administration.erasure import (
    erase as erase,
    list_erasures as list_erasures,
    preview_erasure as preview_erasure,
)
from .sdk.datasets.dataset import (
    Dataset as Dataset,
    create_dataset as create_dataset,
    delete_dataset as delete_dataset,
    describe_datasets as describe_datasets,
    get_dataset as get_dataset,
    import_dataset as import_dataset,
    preview_import as preview_import,
    search_datasets as search_datasets,
    undelete_dataset as undelete_dataset,
)
from .sdk.experiments import create_experiment as create_experiment, list_experiments as list_experiments
from .sdk.monitoring.alerts import (
    Alert as Alert,
    create_alert as create_alert,
    get_alert as get_alert,
    list_alerts as list_alerts,
)
from .sdk.monitoring.dashboards import (
    add_panel as add_panel,
    delete_panel as delete_panel,
    get_dashboard as get_dashboard,
    list_panels as list_panels,
    update_panel as update_panel,
)
from .sdk.monitoring.metrics import list_metrics as list_metrics, query_metrics as query_metrics
from .sdk.runs.evaluate import evaluate as evaluate, evaluate_async as evaluate_async
from .sdk.runs.flow_runs import run as run
from .formats.evidence.verifying import verify_evidence as verify_evidence
from .sdk.runs.comparing import compare as compare
from .sdk.runs.results import Run as Run, get_run as get_run, search_runs as search_runs
from .sdk.runs.resuming import resume_run as resume_run
from .sdk.saved_flows import (
    SavedFlow as SavedFlow,
    get_saved_flow as get_saved_flow,
    list_saved_flows as list_saved_flows,
    save_flow as save_flow,
)
from .sdk.traces.capture_rules import (
    CaptureRule as CaptureRule,
    create_capture_rule as create_capture_rule,
    get_capture_rule as get_capture_rule,
    list_capture_rules as list_capture_rules,
    preview_capture_rule as preview_capture_rule,
)
from .sdk.traces.feedback import log_expectation as log_expectation, log_feedback as log_feedback
from .sdk.traces.prices import (
    delete_price as delete_price,
    get_price as get_price,
    get_prices as get_prices,
    reset_price as reset_price,
    set_price as set_price,
)
from .sdk.traces.reading import (
    count_traces as count_traces,
    get_trace as get_trace,
    list_traces as list_traces,
    search_traces as search_traces,
)
from .sdk.traces.retention import (
    delete_traces as delete_traces,
    get_trace_retention as get_trace_retention,
    set_trace_retention as set_trace_retention,
)
from .sdk.traces.reviews import log_review as log_review, remove_assessment as remove_assessment
from .sdk.traces.scoring_rules import (
    ScoringRule as ScoringRule,
    create_scoring_rule as create_scoring_rule,
    get_scoring_rule as get_scoring_rule,
    list_scoring_rules as list_scoring_rules,
)
from .sdk.traces.span_export import start_tracing as start_tracing
from .tracing.decorator import current_trace_id as current_trace_id, trace as trace

__version__: str
