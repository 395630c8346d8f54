"""Serves the built app: its files, and its one page at every URL that the browser routes."""

import mimetypes
import secrets
from pathlib import Path

from litestar import MediaType, Response
from litestar.exceptions import NotFoundException

from evalog.schemas.errors import UnavailableError
from evalog.server.access.guard import Access
from evalog.server.http.routes import AnyRequest, Routes

_BUILT = Path(__file__).with_name("static")
# Other programs request these paths, and must get a 404 rather than a page where nothing answers.
_NOT_PAGES = frozenset(("api", "ajax-api", "v1", "version", "metrics", "healthz", "favicon.ico"))
# The editor and the dialogs add style elements, which carry the nonce.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self'; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

routes = Routes("", include_in_schema=False)


def _asset(name: str) -> Response[bytes]:
    # Only names from the folder's own listing are served, so no path can lead out of it.
    file = next((each for each in _BUILT.glob("assets/*") if each.name == name), None)
    if file is None:
        raise NotFoundException
    # Each name holds a hash of the content.
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return Response(file.read_bytes(), media_type=media_type, headers=headers)


def _page() -> Response[bytes]:
    try:
        page = (_BUILT / "index.html").read_bytes()
    except FileNotFoundError:
        raise UnavailableError("the web app has not been built; run `make web` in the checkout") from None
    nonce = secrets.token_urlsafe(16)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "X-Frame-Options": "DENY",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
    return Response(page.replace(b"STYLE_NONCE", nonce.encode()), media_type=MediaType.HTML, headers=headers)


# It takes every method, so that a write to an unknown path is still a 404 and not a 405.
@routes.route(
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
    ["/", "/{path:path}"],
    access=Access.PUBLIC,
    # Litestar cannot put a handler of several paths on a thread, and these files are small.
    sync_to_thread=False,
)
def serve_app(request: AnyRequest, path: str = "/") -> Response[bytes]:
    section, _, rest = path.lstrip("/").partition("/")
    if request.method not in ("GET", "HEAD"):
        raise NotFoundException
    if section == "assets":
        return _asset(rest)
    if section in _NOT_PAGES:
        raise NotFoundException
    return _page()
