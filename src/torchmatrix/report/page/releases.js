// What each release breaks. report/release_notes.py has put it into words.

import { data, inflate } from "./data.js";
import { anchor, bullets, collapsible, element, heading, prose, quiet, region, unpacked } from "./elements.js";
import { asked, urlOf } from "./route.js";

const notesList = (items) =>
  bullets(items.map(({ text, details }) => [prose(text), details.length > 0 && bullets(details.map(prose))]));

const notesSection = ({ title, items, is_folded: isFolded }) =>
  isFolded ? collapsible("details", title, () => notesList(items)) : region("section", title, notesList(items));

const notesLine = ({ release, headline, summary }) =>
  element("li", element("p", anchor(urlOf("releases", { release }), element("b", headline))), quiet(summary));

export function releasesView() {
  const wanted = asked("release");
  const shown = data.releases.find(({ release }) => release === wanted);
  if (shown)
    return [
      heading(shown.headline, shown.summary),
      unpacked(inflate(shown.sections), (sections) => element("div.notes", sections.map(notesSection))),
      element("p", anchor(urlOf("releases"), "All releases")),
    ];
  return [
    heading(
      "What each release breaks",
      "The packages that stop working, with file and line, and the names and defaults that changed. ",
      anchor("releases.atom", "The Atom feed"),
      " has the same notes.",
    ),
    wanted && element("p.notice", `There are no notes for ${wanted}. That does not mean that it breaks nothing.`),
    element("ul.items", data.releases.map(notesLine)),
  ];
}
