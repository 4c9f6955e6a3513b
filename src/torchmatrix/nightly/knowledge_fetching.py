"""Fetch the published knowledge for an installed copy, on request, and go back to its own."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import requests

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError, Unreachable
from torchmatrix.install.cache.locking import exclusively
from torchmatrix.nightly.knowledge_archive import LARGEST, NAME, read_file, unpack
from torchmatrix.nightly.workflow import own_source
from torchmatrix_probe.redaction import without_credentials

_COPY = "copy-"


def fetch(source: str | None) -> tuple[str, bool]:
    """Make the archive at a URL or a path the knowledge in use.

    Returns its date, and whether that is later than the date of what was in use.
    """
    if os.environ.get(bundled.VARIABLE):
        raise InputError(f"{bundled.VARIABLE} chooses the knowledge; unset it to fetch another")
    source = source or published_beside(own_source() or "")
    content = _download(source) if "://" in source else read_file(Path(source))
    link, shown = bundled.link_to_fetched(), without_credentials(source)
    link.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(link.with_name("lock")):
        earlier, staged = link.resolve(), Path(tempfile.mkdtemp(prefix=_COPY, dir=link.parent))
        try:
            new = unpack(content, staged, shown).updated
            held = max(bundled.SHIPPED.updated, bundled.Folder(earlier).updated)
            if new < held:
                raise InputError(f"{shown} was refused: it is of {new}, and this copy has {held}")
            if new > held:
                staged.chmod(0o755)
                (staged / link.name).symlink_to(staged.name)
                os.replace(staged / link.name, link)
        finally:
            # A command that is running may still be reading the earlier copy.
            _remove_copies(but=(earlier, link.resolve()))
    return new, new > held


def reset() -> bool:
    """Delete what was fetched, and return whether there was any."""
    if not (link := bundled.link_to_fetched()).is_symlink():
        return False
    with exclusively(link.with_name("lock")):
        link.unlink(missing_ok=True)
        _remove_copies(but=())
    return True


def published_beside(origin: str) -> str:
    """The archive on the Pages site of the GitHub repository that this copy was installed from."""
    found = re.match(r"(?:git\+)?https://github\.com/([\w-]+)/([\w.-]+?)(?:\.git)?([@/]|$)", origin)
    if not found:
        raise InputError(
            "this copy was not installed from GitHub, so it cannot tell where the knowledge is "
            f"published; give the URL of a {NAME}"
        )
    return f"https://{found[1].lower()}.github.io/{found[2]}/{NAME}"


def _remove_copies(but: tuple[Path, ...]) -> None:
    for folder in bundled.link_to_fetched().parent.glob(f"{_COPY}*"):
        if folder.resolve() not in but:
            shutil.rmtree(folder, ignore_errors=True)


def _download(url: str) -> bytes:
    def check_is_secure(url: str) -> None:
        parts = urlsplit(url)
        if (parts.scheme, parts.hostname) not in (("https", parts.hostname), ("http", "127.0.0.1")):
            raise InputError(f"{without_credentials(url)} is not an https URL")

    shown, content = without_credentials(url), bytearray()
    try:
        check_is_secure(url)
        with requests.get(url, stream=True, timeout=60) as answer:
            for step in (*answer.history, answer):
                check_is_secure(step.url)
            if not answer.ok:
                raise Unreachable(f"{shown} answered {answer.status_code} {answer.reason}")
            for block in answer.iter_content(1 << 20):
                content += block
                if len(content) > LARGEST:
                    raise InputError(f"{shown} was refused: it is over {LARGEST // 10**6} MB")
    except ValueError:
        raise InputError(f"{shown} is not a URL") from None
    except requests.RequestException as error:
        raise Unreachable(f"{shown} cannot be reached", without_credentials(str(error))) from None
    return bytes(content)
