"""Which releases an index has, and when they came out (PEP 503, 691 and 700)."""

import json
import re
import ssl
import threading
import time
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from torchmatrix.errors import Unreachable
from torchmatrix.installers.settings import Settings
from torchmatrix_probe.redaction import without_credentials

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_CUT = "its answer was cut short"
_TRANSIENT = (408, 429, *range(500, 600))
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.3, 30


@dataclass(frozen=True)
class File:
    version: Version
    # Empty for a source archive.
    tags: frozenset[Tag]
    uploaded: datetime | None
    yanked: bool

    @property
    def is_for_linux(self) -> bool:
        return any(re.fullmatch(r"any|(many)?linux.*_x86_64", tag.platform) for tag in self.tags)

    def suits(self, python: str) -> bool:
        """Whether this is a Linux wheel that the given Python could install."""
        minor = int(python.split(".")[1])
        return self.is_for_linux and any(
            tag.interpreter in ("py3", f"py3{minor}")
            or (tag.interpreter == f"cp3{minor}" and not tag.abi.endswith("t"))
            or (tag.abi == "abi3" and int(tag.interpreter[3:] or 0) <= minor)
            for tag in self.tags
        )


class Index:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pages: dict[str, list[File] | Unreachable] = {}
        self._fetching: dict[str, threading.Lock] = {}
        self._session = requests.Session()

    def files(self, name: str) -> list[File]:
        """What the user's indexes have of a package, or else their find-links."""
        settings = self._settings
        found: list[File] = []
        for index in filter(None, [*settings.extra_indexes, settings.default_index]):
            if settings.merges_indexes or not found:
                # Like pip, do not let an extra index that refuses stop the search.
                lenient = settings.merges_indexes and index != settings.default_index
                found += self.page(
                    f"{index}/{name}/", name, absent=(403, 404) if lenient else (404,)
                )
        return found or [file for link in settings.find_links for file in self.page(link, name)]

    def is_on_the_default_index(self, name: str) -> bool:
        default = self._settings.default_index
        return bool(default and self.page(f"{default}/{name}/", name))

    def confirm_it_is_an_index(self, others: Iterable[str]) -> None:
        """A wrong URL answers 404 for everything, just as a right one does for a wrong name."""
        default = self._settings.default_index
        if default and not any(map(self.is_on_the_default_index, [*others, "pip", "torch"])):
            raise Unreachable(f"{without_credentials(default)} has no packages; check that URL")

    def confirm_absence(self, output: str) -> str | None:
        """The package that uv or pip says is on no index. They say so of a broken index too."""
        uv = r"([\w.-]+) was not found in the package registry"
        pip = r"satisfies the requirement ([\w.-]+).*\(from versions: none\)"
        names = [canonicalize_name(name) for clue in (uv, pip) for name in re.findall(clue, output)]
        return next((name for name in names if not self.files(name)), None)

    def releases(self, name: str) -> list[Version]:
        files = self.files(canonicalize_name(name))
        usable = [f for f in files if not f.yanked and (f.is_for_linux or not f.tags)]
        if not usable:
            self.confirm_it_is_an_index([])
        return sorted({Version(file.version.public) for file in usable})

    def page(self, url: str, name: str, absent: Sequence[int] = (404,)) -> list[File]:
        key = f"{url} {name}"
        # Stacks are resolved side by side, and all of them should see one answer.
        with self._fetching.setdefault(key, threading.Lock()):
            if key not in self._pages:
                try:
                    links = self._links(url, absent)
                    self._pages[key] = [file for link in links if (file := _to_file(name, *link))]
                except Unreachable as error:
                    self._pages[key] = error
        answer = self._pages[key]
        if isinstance(answer, Unreachable):
            raise answer
        return answer

    def size_of(self, url: str) -> int:
        """0 when the server will not say."""
        try:
            if url.startswith("file:"):
                return _local(url).stat().st_size
            response = self._request("HEAD", url)
            return int(response.headers.get("Content-Length", 0)) if response.ok else 0
        except (Unreachable, OSError, ValueError):
            return 0

    def _links(self, url: str, absent: Sequence[int]) -> list[tuple[str, str | None, bool]]:
        if url.startswith("file:"):
            path = _local(url)
            page = path / "index.html" if path.is_dir() else path
            if page.is_file():
                return _Anchors(page.read_text("utf-8", "replace")).links
            return [(file.name, None, False) for file in path.glob("*")]
        response = self._request("GET", url)
        if response.status_code in absent:
            return []
        if not response.ok:
            said = f"{response.status_code} {response.reason}"
            raise Unreachable(f"{without_credentials(url)} answered {said}")
        if "json" not in response.headers.get("Content-Type", ""):
            return _Anchors(response.text).links
        try:
            files = json.loads(response.content)["files"]
            return [(f["filename"], f.get("upload-time"), bool(f.get("yanked"))) for f in files]
        except (ValueError, KeyError, TypeError):
            raise Unreachable(f"{without_credentials(url)} is not a package's page") from None

    def _request(self, method: str, url: str) -> requests.Response:
        """urllib3's own retries end with the headers, and so miss a page that is cut or stalls."""
        if self._settings.offline:
            raise Unreachable(f"{without_credentials(url)} cannot be asked offline")
        for attempt in range(self._settings.retries):
            pause = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10)
            with suppress(Unreachable):
                response = self._request_once(method, url)
                if response.status_code not in _TRANSIENT:
                    return response
                with suppress(ValueError):  # It may be a date.
                    pause = max(pause, int(response.headers.get("Retry-After", 0)))
            time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))
        return self._request_once(method, url)

    def _request_once(self, method: str, url: str) -> requests.Response:
        settings, shown = self._settings, without_credentials(url)
        try:
            parts = urlsplit(url)
        except ValueError:  # Its text may quote the password.
            raise Unreachable(f"{shown} is not a URL") from None
        hosts = {parts.hostname, parts.netloc.rpartition("@")[2]}
        system = ssl.get_default_verify_paths().cafile if settings.system_certificates else None
        trust = settings.certificate or system or True
        proxy = settings.proxy
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Unverified HTTPS")
                response = self._session.request(
                    method,
                    url,
                    headers={"Accept": _ACCEPT},
                    timeout=(settings.connect_seconds, settings.read_seconds),
                    verify=False if hosts & set(settings.insecure_hosts) else trust,
                    cert=settings.client_certificate,
                    proxies={"http": proxy, "https": proxy} if proxy else None,
                )
        except (OSError, ValueError) as error:
            detail = without_credentials(str(error))
            raise Unreachable(f"{shown} cannot be reached: {_reason(error)}", detail) from None
        # urllib3 1 lets half a page through, and a release on the other half would not exist.
        if getattr(response.raw, "length_remaining", 0):
            raise Unreachable(f"{shown} cannot be reached: {_CUT}")
        return response


class _Anchors(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.links: list[tuple[str, str | None, bool]] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "a" and (href := given.get("href")):
            filename = unquote(re.split(r"[?#]", href)[0].rpartition("/")[2])
            self.links.append((filename, given.get("data-upload-time"), "data-yanked" in given))


def _to_file(name: str, filename: str, uploaded: str | None, yanked: bool) -> File | None:
    tags: frozenset[Tag] = frozenset()
    try:
        if filename.endswith(".whl"):
            project, version, _, tags = parse_wheel_filename(filename)
        else:
            project, version = parse_sdist_filename(filename)
        when = datetime.fromisoformat(uploaded[:19]) if uploaded else None
    except ValueError:  # Eggs, installers and names from before the standards.
        return None
    when = when and when.replace(tzinfo=timezone.utc)
    return File(version, tags, when, yanked) if project == name else None


def _reason(error: Exception) -> str:
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return _CUT
    if "Read timed out" in str(error):
        return "it stalled; UV_HTTP_TIMEOUT sets how many seconds to wait"
    reasons = re.findall(r"\[(?:Errno -?\d+|SSL: \w+)\] ([^'\")(]+)", str(error))
    return reasons[-1].strip() if reasons else type(error).__name__


def _local(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))
