"""Writes the server's OpenAPI description beside this file, for the app's types to be generated from."""

import json
from pathlib import Path
from unittest.mock import Mock

from evalog.server.http.app import create_app

# Describing the routes calls no service, so no log or database is opened.
description = create_app(Mock()).openapi_schema.to_schema()
Path(__file__).with_name("openapi.json").write_text(json.dumps(description))
