"""The command that gives an analysis's numbers again."""

import shlex
from dataclasses import dataclass

from engine.export.summary import as_json, portable
from engine.settings import Settings, linkages_for

EDITS = "edits.json"
MOST_INLINE = 40  # class edits and chosen files; more go into a file


@dataclass(frozen=True)
class Command:
    line: str  # for a POSIX shell, in the folder that holds the source
    edits: bytes | None  # the file that it names as --edits


def reproducing(settings: Settings, *flags: str) -> Command:
    given = portable(settings)
    defaults = portable(Settings(settings.source, linkage=linkages_for(settings.distance)[0]))
    lists = {name: given.pop(name) for name in ("class_edits", "only", "exclude")}
    source = given.pop("source")
    words = ["eigenlens", "analyze", f"./{source}" if source[:1] == "-" else source, "--out", "reproduced"]
    for name, value in given.items():
        if value == defaults[name]:
            continue
        if name == "k":
            words += ["-k", "x".join(map(str, settings.k or ()))]
        elif value is True:
            words.append(f"--{name}")
        else:
            text = ",".join(map(_quoted, value)) if name == "classes" else str(value)
            words += [f"--{name}={text}"] if text[:1] == "-" else [f"--{name}", text]

    choices: list[tuple[str, ...]] = [("--assign", *edit) for edit in settings.class_edits]
    choices += [(f"--{name}", file) for name in ("only", "exclude") for file in lists[name]]
    inline = len(choices) <= MOST_INLINE and all(
        text.isprintable() and text[:1] != "-" for choice in choices for text in choice[1:]
    )
    words += [word for choice in choices for word in choice] if inline else ["--edits", EDITS]
    return Command(shlex.join([*words, *flags]), None if inline else as_json(lists))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if "," in name or '"' in name or name[:1] == " " else name
