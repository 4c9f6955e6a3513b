"""One index on loopback that lists, for each name, only the files of the index it belongs to.

pip cannot tie a package to an index, and uv can only for a project's direct dependencies. Given
this index and no other, both follow `Index.files`. Only the files that a guard covers pass
through it.
"""

import secrets
import threading
from collections.abc import Collection
from dataclasses import replace
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Protocol
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from torchmatrix.errors import Unfinished
from torchmatrix.files import digest
from torchmatrix.releases.package_index import File, Index

_HOST = "127.0.0.1"


class Guard(Protocol):
    """Checks files before an installer gets them."""

    def covers(self, name: str, file: File) -> bool:
        """Whether this file of the package has to be checked."""

    def checked(self, name: str, file: File) -> bytes:
        """The file's content. Raises Unfinished if it is refused."""


class Router:
    """It serves until the process ends."""

    def __init__(self, index: Index) -> None:
        self._index = index
        # Links hold credentials, and other users of the host can connect.
        self._secret = secrets.token_hex(16)
        self._views: dict[str, tuple[Collection[str] | None, Guard | None]] = {}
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

            def do_HEAD(self) -> None:
                self.send_error(405)  # The default, 501, would be retried.

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128  # uv asks for 50 pages at once.

            def handle_error(self, request: object, client_address: object) -> None:
                pass  # An installer that has failed hangs up.

        self._server = Server((_HOST, 0), Handler)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def url(self, public: Collection[str] | None = None, guard: Guard | None = None) -> str:
        """The index's URL. With `public`, the user's own indexes are asked for those names only."""
        view = digest(self._secret, None if public is None else sorted(public), id(guard))
        self._views[view] = (public, guard)
        return f"http://{_HOST}:{self._server.server_port}/{view}"

    def _answer(self, path: str) -> tuple[int, bytes]:
        view, package, filename = [*unquote(path).strip("/").split("/"), "", ""][:3]
        if view not in self._views or not package:
            return 404, b""
        (public, guard), name = self._views[view], canonicalize_name(package)
        anchors = []
        try:
            for file in self._index.files(name, public, is_routed=True):
                if guard and guard.covers(name, file):
                    if file.link.filename == filename:
                        return 200, guard.checked(name, file)
                    here = f"/{view}/{name}/{quote(file.link.filename)}"
                    file = replace(
                        file, link=replace(file.link, href=here, page="", has_metadata=False)
                    )
                anchors.append(_anchor(file))
        except Unfinished:
            # Neither tool retries this. The guard or `Index.confirm_absence` gives the reason.
            return 424, b""
        if filename or not anchors:
            return 404, b""
        return 200, "\n".join(["<!DOCTYPE html>", *anchors]).encode()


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
