"""Reading experiments, datasets and records from a running MLflow server."""

import json
import os
from collections.abc import Iterator
from typing import Any

import urllib3

from evalog.schemas.errors import InvalidInputError, PermissionDeniedError, UnavailableError
from evalog.schemas.values import JsonObject

_DATASETS = "/api/3.0/mlflow/datasets"
_PAGE_SIZE = 1000
_RETRIES = urllib3.Retry(3, backoff_factor=0.5, status_forcelist=(429, 502, 503, 504), allowed_methods=None)


def _credentials() -> dict[str, str]:
    """Returns the authorization header, from the variables that MLflow's own client reads."""
    user, password = os.environ.get("MLFLOW_TRACKING_USERNAME"), os.environ.get("MLFLOW_TRACKING_PASSWORD")
    if user and password:
        return urllib3.make_headers(basic_auth=f"{user}:{password}")
    token = os.environ.get("MLFLOW_TRACKING_TOKEN")
    return {"Authorization": f"Bearer {token}"} if token else {}


class MlflowSource:
    def __init__(self, uri: str) -> None:
        if not uri.startswith(("http://", "https://")):
            raise InvalidInputError("give the http:// or https:// address of a running `mlflow server`")
        if "@" in uri:
            raise InvalidInputError(
                "put credentials in MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
            )
        self.uri = uri.rstrip("/")
        self._http = urllib3.PoolManager(headers=_credentials(), retries=_RETRIES, timeout=120)

    def _call(self, method: str, path: str, fields: JsonObject) -> Any:
        given: JsonObject = {"fields" if method == "GET" else "json": fields}
        try:
            response = self._http.request(method, self.uri + path, **given)
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(f"cannot reach MLflow at {self.uri}: {error}") from None
        if response.status == 200 and response.data.lstrip().startswith(b"{"):
            return json.loads(response.data)
        kind = PermissionDeniedError if response.status in (401, 403) else UnavailableError
        raise kind(f"{self.uri}{path} answered {response.status}: {response.data[:200]!r}")

    def _pages(self, method: str, path: str, **fields: Any) -> Iterator[JsonObject]:
        fields["max_results"] = _PAGE_SIZE
        while True:
            yield (page := self._call(method, path, fields))
            if not page.get("next_page_token"):
                return
            fields["page_token"] = page["next_page_token"]

    def experiment_names(self) -> dict[str, str]:
        """Returns each experiment's name, keyed by its id."""
        pages = self._pages("POST", "/api/2.0/mlflow/experiments/search", order_by=["experiment_id ASC"])
        return {each["experiment_id"]: each["name"] for page in pages for each in page.get("experiments", ())}

    def datasets(self) -> list[JsonObject]:
        """Returns the datasets, oldest first."""
        pages = self._pages("POST", f"{_DATASETS}/search", order_by=["created_time ASC"])
        return [each for page in pages for each in page.get("datasets", ())]

    def experiment_ids(self, dataset_id: str) -> list[str]:
        return list(
            self._call("GET", f"{_DATASETS}/{dataset_id}/experiment-ids", {}).get("experiment_ids", ())
        )

    def record_pages(self, dataset_id: str) -> Iterator[list[JsonObject]]:
        # MLflow stores NaN, which the standard library's JSON parser accepts and msgspec's does not.
        for page in self._pages("GET", f"{_DATASETS}/{dataset_id}/records"):
            yield json.loads(page.get("records") or "[]")
