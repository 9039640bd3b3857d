"""The command line for some settings, quoted so that a POSIX shell and PowerShell both take it."""

import re
import shlex
from dataclasses import dataclass

from engine.core.setting_types import EDIT_KINDS
from engine.export.summary import as_json, portable_settings
from engine.settings import SETTINGS, Settings, linkages_for, option_for

EDITS_FILE = "edits.json"
MAX_INLINE_EDITS = 40  # class edits and chosen files; more go into a file
_APOSTROPHES = "['\u2018-\u201b]"  # PowerShell takes each of these for a single quote


@dataclass(frozen=True)
class ReproductionCommand:
    """The command that repeats an analysis, when it is run in the folder that holds the source."""

    line: str
    powershell: str  # the same line, unless a name cannot be quoted for both
    edits: bytes | None  # the file that it names as --edits
    caveat: str  # why it may give other numbers; empty if it does not


def build_command(settings: Settings, *flags: str, caveat: str = "") -> ReproductionCommand:
    given, defaults = portable_settings(settings), Settings(linkage=linkages_for(settings.distance)[0])
    source, lists = given["source"], {name: given[name] for name in EDIT_KINDS}
    words = ["eigenlens", "analyze", f"./{source}" if source[:1] in "-~" else source, "--out", "reproduced"]
    for name, declared in SETTINGS.items():
        value = given[name] if name == "labels" else getattr(settings, name)
        if declared.help and name not in lists and value != getattr(defaults, name):
            option = option_for(name)
            for text in value if declared.kind.repeated else [declared.kind.to_text(value)]:
                words += (
                    [option] if value is True else [f"{option}={text}"] if text[:1] == "-" else [option, text]
                )

    choices: list[tuple[str, ...]] = [("--assign", *edit) for edit in settings.class_edits]
    choices += [(f"--{name}", file) for name in ("only", "exclude") for file in lists[name]]
    inline = len(choices) <= MAX_INLINE_EDITS and all(
        can_be_typed(text) and text[0] != "-" for choice in choices for text in choice[1:]
    )
    words += [word for choice in choices for word in choice] if inline else ["--edits", EDITS_FILE]
    posix, powershell = (" ".join(line) for line in zip(*map(_quote, [*words, *flags]), strict=True))
    return ReproductionCommand(posix, powershell, None if inline else as_json(lists), caveat)


def can_be_typed(text: str) -> bool:
    """Windows PowerShell drops an empty word, and mangles a double quote or a closing backslash."""
    return text.isprintable() and not re.search(r'^$|"|\\$', text) and len(set(_quote(text))) == 1


def _quote(word: str) -> tuple[str, str]:
    """A word, quoted for a POSIX shell and for PowerShell."""
    if re.fullmatch(r"--?[a-z-]+|[A-Za-z0-9_./][A-Za-z0-9_./:-]*", word):
        return word, word
    if not re.search(_APOSTROPHES, word):
        return f"'{word}'", f"'{word}'"
    if not re.search('[$`!\\\\"\u201c-\u201e]', word):
        return f'"{word}"', f'"{word}"'
    return shlex.quote(word), "'" + re.sub(_APOSTROPHES, r"\g<0>\g<0>", word) + "'"
