"""releases.atom: what each release breaks, as an Atom feed (RFC 4287)."""

import uuid
from collections.abc import Sequence
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from torchmatrix.report.exports.junit import for_xml
from torchmatrix.report.release_notes import as_html, outline_of
from torchmatrix.results.release_notes import Notes

FILE = "releases.atom"
_MOST_ENTRIES = 50
# Readers tell entries apart by ids that are derived from this one, so it must never change.
_ID = uuid.UUID("6b0f1d5e-3c1a-4c56-9a57-2f4d8e7b90a3")


def atom(every: Sequence[Notes]) -> bytes:
    """The feed of these notes, which are newest first. Its links are relative."""
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _add(feed, id=_ID.urn, title="torchmatrix: what each release breaks")
    _add(feed, updated=_midnight(max(it.updated for it in every)))
    _add(SubElement(feed, "author"), name="torchmatrix")
    SubElement(feed, "link", rel="self", href=FILE)
    SubElement(feed, "link", rel="alternate", type="text/html", href="index.html#releases")
    for notes in every[:_MOST_ENTRIES]:
        outline, entry = outline_of(notes), SubElement(feed, "entry")
        _add(entry, id=uuid.uuid5(_ID, notes.release).urn, title=outline.headline)
        _add(entry, published=_midnight(notes.date), updated=_midnight(notes.updated))
        address = f"index.html#releases?{urlencode({'release': notes.release})}"
        SubElement(entry, "link", rel="alternate", type="text/html", href=address)
        SubElement(entry, "category", term=notes.package)
        _add(entry, summary=outline.summary)
        SubElement(entry, "content", type="html").text = for_xml(as_html(outline))
    indent(feed)
    return b'<?xml version="1.0" encoding="utf-8"?>\n%s\n' % tostring(feed, "utf-8")


def _add(parent: Element, **texts: str) -> None:
    for name, text in texts.items():
        SubElement(parent, name).text = for_xml(text)


def _midnight(day: str) -> str:
    return f"{day}T00:00:00Z"
