"""Events of the `catalog` topic: what exists and what it is called."""

from evalog.schemas.events.base import Actor, Event
from evalog.schemas.prices import Price


class CatalogEvent(Event, kw_only=True):
    time: int
    actor: Actor


class ExperimentCreated(CatalogEvent):
    """Creates the experiment unless one has that name."""

    name: str


class DatasetCreated(CatalogEvent):
    """Claims a name for a dataset whose id the client made."""

    dataset_id: str
    name: str
    description: str
    source: str
    tags: dict[str, str]
    experiments: list[str]


class DatasetDescribed(CatalogEvent):
    """Changes what is said about a dataset. A null tag is removed."""

    dataset_id: str
    description: str | None
    tags: dict[str, str | None]
    link_experiments: list[str]
    unlink_experiments: list[str]


class DatasetDeleted(CatalogEvent):
    """Deletes a dataset and frees its name. Its history stays readable by its id."""

    dataset_id: str


class DatasetUndeleted(CatalogEvent):
    """Brings a deleted dataset back under a name that is free."""

    dataset_id: str
    name: str


class CaptureRuleSaved(CatalogEvent):
    """Creates a rule at revision 1, or replaces the revision before this one. `settings` is CaptureSettingsV1."""

    rule_id: str
    revision: int
    name: str
    dataset_id: str
    settings: str


class CaptureRuleDeleted(CatalogEvent):
    """Stops a rule and frees its name."""

    rule_id: str


class PriceSet(CatalogEvent):
    """Sets what a model costs from now on. Null removes the price, unless the list price is to be used."""

    model: str
    price: Price | None
    use_list_price: bool = False


class RetentionSet(CatalogEvent):
    """Sets for how many days traces are kept. It is in the log so that every process agrees."""

    days: int


class ConnectionSaved(CatalogEvent):
    """Creates a connection at revision 1, or replaces the revision before this one. `configs` is JSON.

    `sealed` is the secrets, encrypted with a key that is not in the log and that `key_id` identifies.
    """

    connection_id: str
    revision: int
    name: str
    type: str
    configs: str
    secret_names: list[str]
    key_id: str
    sealed: bytes


class ConnectionDeleted(CatalogEvent):
    """Deletes a connection and frees its name."""

    connection_id: str


class ScoringRuleCreated(CatalogEvent):
    """`settings` is ScoringSettingsV1. The flow's files are in the `results` topic, under their digest."""

    rule_id: str
    name: str
    settings: str
    flow_digest: str
    score_names: list[str]


class ScoringRulePaused(CatalogEvent):
    """Pauses a rule, or resumes it from this time on."""

    rule_id: str
    paused: bool


class ScoringRuleDeleted(CatalogEvent):
    """Stops a rule and frees its name."""

    rule_id: str
