"""Webhooks. The URL is a secret, so no message here quotes it or any error that might."""

import re
from urllib.parse import unquote

import urllib3
from urllib3 import exceptions

from evalog.schemas.api.monitoring import AlertChange, value_text
from evalog.schemas.errors import ConflictError, IntegrityError, InvalidInputError
from evalog.schemas.events.base import Actor
from evalog.schemas.events.catalog import ConnectionSaved
from evalog.schemas.events.monitoring import SealedWebhook
from evalog.schemas.values import JsonObject
from evalog.server.connections.vault import Vault

_TIMEOUT_SECONDS = 5
_SLACK_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A failure is described by the first of these that it is an instance of.
_CAUSES = {
    exceptions.NameResolutionError: "the webhook's host name was not found",
    exceptions.NewConnectionError: "the webhook's host could not be reached",
    exceptions.TimeoutError: f"the webhook did not answer within {_TIMEOUT_SECONDS} s",
    exceptions.SSLError: "the webhook's TLS handshake or certificate is bad",
}


def _as_connection(alert_id: str, webhook: SealedWebhook) -> ConnectionSaved:
    """The vault seals connections. Naming this one after the alert ties the URL to that alert."""
    return ConnectionSaved(
        connection_id=alert_id,
        revision=1,
        name=alert_id,
        type="webhook",
        configs="{}",
        secret_names=["url"],
        key_id=webhook.key_id,
        sealed=webhook.sealed,
        time=0,
        actor=Actor(""),
    )


def seal(vault: Vault, alert_id: str, url: str) -> SealedWebhook:
    try:
        usable = re.fullmatch(r"https?://[!-~]{1,4000}", url) and urllib3.util.parse_url(url).host
    except ValueError:
        usable = None
    if not usable:
        raise InvalidInputError("the webhook must be an http:// or https:// URL, in ASCII and without spaces")
    connection = _as_connection(alert_id, SealedWebhook("", b""))
    vault.seal(connection, {"url": url})
    return SealedWebhook(connection.key_id, connection.sealed)


def unseal(vault: Vault, alert_id: str, webhook: SealedWebhook) -> str:
    try:
        return vault.secrets_of(_as_connection(alert_id, webhook))["url"]
    except (ConflictError, IntegrityError):
        raise ConflictError(
            "this process's key does not open the webhook; give every server and worker the same "
            "EVALOG_SECRET_KEY or secret-key file, or save the webhook again"
        ) from None


def payload(change: AlertChange) -> JsonObject:
    """Slack shows `text`. With these escapes and no markup, a name cannot mention a channel or hide a link."""
    where = f" in {change.experiment}" if change.experiment else ""
    value = value_text(change.value, change.unit)
    text = f"{change.state.upper()}: {change.alert}{where}\n{change.condition}; the value is {value}"
    if change.note:
        text += f"\n{change.note}"
    return {
        "text": text.translate(_SLACK_ESCAPES),
        "mrkdwn": False,
        "unfurl_links": False,
        "id": change.change_id,
        "time": change.time.isoformat(),
        **({} if change.unpriced_calls is None else {"unpriced_calls": change.unpriced_calls}),
        **{
            name: getattr(change, name)
            for name in ("state", "alert", "experiment", "condition", "value", "note")
        },
    }


def post(url: str, change: AlertChange) -> str | None:
    """Returns why the delivery failed, if it did. The reply's body is never read."""
    headers = {"Idempotency-Key": change.change_id}
    if credentials := urllib3.util.parse_url(url).auth:
        headers |= urllib3.make_headers(basic_auth=unquote(credentials, "latin-1"))
    try:
        with urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS) as pool:
            response = pool.request(
                "POST", url, json=payload(change), headers=headers, redirect=False, preload_content=False
            )
            response.close()
    except (exceptions.HTTPError, OSError, ValueError) as error:
        causes = (cause for kind, cause in _CAUSES.items() if isinstance(error, kind))
        return next(causes, "the connection to the webhook broke")
    if 200 <= response.status < 300:
        return None
    redirect = "; redirects are not followed" if 300 <= response.status < 400 else ""
    return f"the webhook answered {response.status}{redirect}"
