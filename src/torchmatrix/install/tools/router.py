"""One index on loopback that lists, for each name, only the files of the index it belongs to.

pip cannot tie a package to an index, and uv can only for a project's direct dependencies. Given
this index and no other, both follow `Index.files`. The files themselves do not pass through it.
"""

import secrets
import threading
from collections.abc import Collection
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from torchmatrix.errors import Unreachable
from torchmatrix.files import digest
from torchmatrix.releases.package_index import File, Index

_HOST = "127.0.0.1"


class Router:
    """It serves until the process ends."""

    def __init__(self, index: Index) -> None:
        self._index = index
        # Links hold credentials, and other users of the host can connect.
        self._secret = secrets.token_hex(16)
        self._views: dict[str, Collection[str] | None] = {}
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                status, page = answer(self.path)
                self.send_response(status)
                self.send_header("Content-Type", "text/html; charset=utf-8")
                self.send_header("Content-Length", str(len(page)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(page)

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128  # uv asks for 50 pages at once.

            def handle_error(self, request: object, client_address: object) -> None:
                pass  # An installer that has failed hangs up.

        self._server = Server((_HOST, 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def url(self, public: Collection[str] | None = None) -> str:
        """The index's URL. With `public`, the user's own indexes are asked for those names only."""
        view = digest(self._secret, None if public is None else sorted(public))
        self._views[view] = public
        return f"http://{_HOST}:{self._server.server_port}/{view}"

    def _answer(self, path: str) -> tuple[int, bytes]:
        view, _, last = path.strip("/").partition("/")
        if view not in self._views or not last:
            return 404, b""
        try:
            files = self._index.files(canonicalize_name(unquote(last)), self._views[view])
        except Unreachable:
            return 424, b""  # Neither tool retries this; `Index.confirm_absence` gives the reason.
        return 200 if files else 404, "\n".join(["<!DOCTYPE html>", *map(_anchor, files)]).encode()


def _anchor(file: File) -> str:
    link = file.link
    # Private indexes often give no dates, and a cutoff would then hide every file.
    undated = "2000-01-01T00:00:00Z" if file.index else ""
    attributes = {
        "href": link.url + (f"#sha256={link.sha256}" if link.sha256 else ""),
        "data-requires-python": link.requires_python,
        "data-upload-time": f"{file.uploaded:%Y-%m-%dT%H:%M:%SZ}" if file.uploaded else undated,
        "data-yanked": "yanked" if file.yanked else "",
        "data-core-metadata": "true" if link.has_metadata else "",
    }
    given = " ".join(f'{key}="{escape(value)}"' for key, value in attributes.items() if value)
    return f"<a {given}>{escape(link.filename)}</a>"
