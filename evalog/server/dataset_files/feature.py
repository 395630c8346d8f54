"""What this feature declares to the server."""

from evalog.server.dataset_files import edit_streams, exports, uploads
from evalog.server.feature import Feature

FEATURE = Feature(routes=[edit_streams.routes, exports.routes, uploads.routes])
