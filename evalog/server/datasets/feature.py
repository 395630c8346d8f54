"""What this feature declares to the server."""

from evalog.schemas.events.catalog import DatasetCreated, DatasetDeleted, DatasetDescribed, DatasetUndeleted
from evalog.schemas.events.datasets import (
    CommitPart,
    ContentErased,
    LabelMoved,
    RecordsEdited,
    SchemaSet,
    VersionRestored,
)
from evalog.server.datasets import erasure
from evalog.server.datasets.catalog import DatasetCatalog
from evalog.server.datasets.history.routes import routes as history_routes
from evalog.server.datasets.routes import namespace_routes, routes
from evalog.server.erasure.policy import ONLY_IDS
from evalog.server.feature import Feature

FEATURE = Feature(
    routes=[routes, namespace_routes, history_routes],
    catalog=[DatasetCatalog],
    erasure={
        DatasetCreated: erasure.blank_creation,
        DatasetDescribed: erasure.blank_description,
        DatasetDeleted: ONLY_IDS,
        DatasetUndeleted: ONLY_IDS,
        RecordsEdited: erasure.blank_edit,
        CommitPart: erasure.blank_part,
        VersionRestored: erasure.blank_message,
        LabelMoved: erasure.blank_message,
        SchemaSet: erasure.blank_message,
        ContentErased: erasure.blank_message,
    },
)
