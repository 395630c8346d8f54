"""What this feature declares to the server."""

from evalog.server.dataset_files import exports, uploads
from evalog.server.feature import Feature

FEATURE = Feature(routes=[exports.routes, uploads.routes])
