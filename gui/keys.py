"""Translates keyboard shortcuts for macOS. The other modules use the Linux and Windows shortcuts."""

import re
import sys

# These shortcuts differ on macOS. There, Qt's Ctrl is the Command key and Qt's Meta is the Control key. The
# system reserves Command+Tab, Command+Space and Command+M. A Mac laptop has no Del or Home key, and uses F1
# and F5 for brightness and dictation.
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
# The symbols of the modifier keys, in the order in which macOS writes them.
_MAC_MODIFIER_SYMBOLS = {"Meta": "⌃", "Alt": "⌥", "Shift": "⇧", "Ctrl": "⌘"}
_MAC_KEY_SYMBOLS = {"Backspace": "⌫", "Del": "⌦", "Return": "↩", "Tab": "⇥", "Backtab": "⇥"}
_MAC_MODIFIER_NAMES = {"Ctrl": "Command", "Alt": "Option"}
_KEY_PATTERN = re.compile(r"\b(?:(?:Ctrl|Alt|Shift)(?:\+\w+)*|Del|Home|F\d+)\b")


def on_mac() -> bool:
    return sys.platform == "darwin"


def platform_keys(keys: str) -> list[str]:
    """Translate a string of shortcuts for this platform. The shortcuts are separated by ";"."""
    table = MAC_KEYS if on_mac() else {}
    return [translated for key in filter(None, keys.split(";")) for translated in table.get(key, (key,))]


def key_name(key: str) -> str:
    """Format one shortcut in the way that this platform displays shortcuts."""
    if not on_mac():
        return key.replace("Backtab", "Tab")
    *modifiers, last = re.split(r"\+(?=.)", key)
    # A lower-case word is a mouse action, as in "Ctrl+wheel".
    if last.islower():
        return "-".join(_MAC_MODIFIER_NAMES.get(part, part) for part in (*modifiers, last))
    signs = "".join(sign for name, sign in _MAC_MODIFIER_SYMBOLS.items() if name in modifiers)
    return signs + (_MAC_KEY_SYMBOLS | _MAC_MODIFIER_NAMES).get(last, last)


def with_platform_keys(text: str) -> str:
    """Translate the shortcuts in a help text for this platform. Do not use this on the user's text."""
    return _KEY_PATTERN.sub(lambda match: key_name(platform_keys(match[0])[0]), text)
