"""The command line that repeats an analysis, quoted for both a POSIX shell and PowerShell."""

import re
import shlex
from dataclasses import dataclass

from engine.core.setting_types import EDIT_KINDS
from engine.export.summary import as_json, portable_settings
from engine.settings import SETTINGS, Settings, linkages_for, option_for

EDITS_FILE = "edits.json"
# A command has at most this many --assign, --only and --exclude options. More go into EDITS_FILE.
MAX_INLINE_EDITS = 40
_APOSTROPHES = "['\u2018-\u201b]"  # PowerShell treats each of these characters as a single quote.


@dataclass(frozen=True)
class ReproductionCommand:
    """The command that repeats an analysis. It must be run in the folder that contains the source."""

    line: str  # The command for a POSIX shell.
    powershell: str  # The command for PowerShell. It differs only if a name cannot be quoted for both shells.
    # The contents of the file that the command passes to --edits, or None if it needs none.
    edits: bytes | None
    caveat: str  # Why the command may give other results, or empty if it gives the same.


def build_command(settings: Settings, *flags: str, caveat: str = "") -> ReproductionCommand:
    """Build the `eigenlens analyze` command with every setting that differs from its default."""
    given, defaults = portable_settings(settings), Settings(linkage=linkages_for(settings.distance)[0])
    source, lists = given["source"], {name: given[name] for name in EDIT_KINDS}
    words = ["eigenlens", "analyze", f"./{source}" if source[:1] in "-~" else source, "--out", "reproduced"]
    for name, declared in SETTINGS.items():
        value = given[name] if name == "labels" else getattr(settings, name)
        if declared.help and name not in lists and value != getattr(defaults, name):
            option = option_for(name)
            for text in value if declared.kind.repeated else [declared.kind.to_text(value)]:
                if value is True:
                    words.append(option)
                elif text[:1] == "-":
                    words.append(f"{option}={text}")
                else:
                    words += [option, text]

    choices: list[tuple[str, ...]] = [("--assign", *edit) for edit in settings.class_edits]
    choices += [(f"--{name}", file) for name in ("only", "exclude") for file in lists[name]]
    inline = len(choices) <= MAX_INLINE_EDITS and all(
        can_be_typed(text) and text[0] != "-" for choice in choices for text in choice[1:]
    )
    words += [word for choice in choices for word in choice] if inline else ["--edits", EDITS_FILE]
    posix, powershell = (" ".join(line) for line in zip(*map(_quote, [*words, *flags]), strict=True))
    return ReproductionCommand(posix, powershell, None if inline else as_json(lists), caveat)


def can_be_typed(text: str) -> bool:
    """Tell whether the text can be passed as an argument in the same way in every shell.

    Windows PowerShell drops an empty argument, and corrupts a double quote or a final backslash.
    """
    return text.isprintable() and not re.search(r'^$|"|\\$', text) and len(set(_quote(text))) == 1


def _quote(word: str) -> tuple[str, str]:
    """Return the word quoted for a POSIX shell, and quoted for PowerShell."""
    if re.fullmatch(r"--?[a-z-]+|[A-Za-z0-9_./][A-Za-z0-9_./:-]*", word):
        return word, word
    if not re.search(_APOSTROPHES, word):
        return f"'{word}'", f"'{word}'"
    if not re.search('[$`!\\\\"\u201c-\u201e]', word):
        return f'"{word}"', f'"{word}"'
    return shlex.quote(word), "'" + re.sub(_APOSTROPHES, r"\g<0>\g<0>", word) + "'"
