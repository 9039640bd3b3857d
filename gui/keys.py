"""Keys and their names. The rest of the window writes them as on Linux and Windows."""

import re
import sys

# Qt's Ctrl is the Command key there, and its Meta is Control. Command with Tab, Space or M is the system's,
# and a laptop has no Del or Home, and puts brightness and dictation on F1 and F5.
MAC_KEYS = {
    "Del": ("Backspace", "Del"),
    "F1": ("Ctrl+?", "F1"),
    "F5": ("Ctrl+R", "F5"),
    "F11": ("Ctrl+Meta+F",),
    "Home": ("0",),
    "Ctrl+M": ("Ctrl+Shift+M",),
    "Ctrl+Y": (),
    "Ctrl+Tab": ("Meta+Tab",),
    "Ctrl+Shift+Tab": ("Meta+Shift+Tab",),
    "Ctrl+Shift+Backtab": ("Meta+Shift+Backtab",),
    "Ctrl+Space": ("Ctrl+Return",),
}
_MAC_MODIFIER_SYMBOLS = {
    "Meta": "⌃",
    "Alt": "⌥",
    "Shift": "⇧",
    "Ctrl": "⌘",
}  # in the order in which macOS writes them
_MAC_KEY_SYMBOLS = {"Backspace": "⌫", "Del": "⌦", "Return": "↩", "Tab": "⇥", "Backtab": "⇥"}
_MAC_MODIFIER_NAMES = {"Ctrl": "Command", "Alt": "Option"}
_KEY_PATTERN = re.compile(r"\b(?:(?:Ctrl|Alt|Shift)(?:\+\w+)*|Del|Home|F\d+)\b")


def on_mac() -> bool:
    return sys.platform == "darwin"


def platform_keys(keys: str) -> list[str]:
    """This platform's equivalents of keys that are separated by ";"."""
    table = MAC_KEYS if on_mac() else {}
    return [own for key in filter(None, keys.split(";")) for own in table.get(key, (key,))]


def key_name(key: str) -> str:
    if not on_mac():
        return key.replace("Backtab", "Tab")
    *held, last = re.split(r"\+(?=.)", key)
    if last.islower():  # such as Ctrl+wheel
        return "-".join(_MAC_MODIFIER_NAMES.get(part, part) for part in (*held, last))
    signs = "".join(sign for name, sign in _MAC_MODIFIER_SYMBOLS.items() if name in held)
    return signs + (_MAC_KEY_SYMBOLS | _MAC_MODIFIER_NAMES).get(last, last)


def with_platform_keys(text: str) -> str:
    """A text of our own, naming this platform's keys."""
    return _KEY_PATTERN.sub(lambda match: key_name(platform_keys(match[0])[0]), text)
