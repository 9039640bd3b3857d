"""Checks that Linux has what Qt needs. If something is missing, Qt aborts with an unclear message."""

import ctypes
import os
import sys

# These two tables map each library to the Debian or Ubuntu package that provides it.
REQUIRED_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libglib-2.0.so.0": "libglib2.0-0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
NO_DISPLAY_ADVICE = (
    'Start it from a desktop session (over SSH, use "ssh -X"), or use "eigenlens analyze", which needs none.'
)


def find_problem() -> str | None:
    """Return why the window cannot open and how to fix that, or None if no problem is found."""
    if not sys.platform.startswith("linux"):
        return None
    display, wayland = os.environ.get("DISPLAY"), os.environ.get("WAYLAND_DISPLAY")
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if wayland else "xcb")
    if platform.startswith(("xcb", "wayland")) and not (display or wayland):
        return f"There is no display to show the window on.\n{NO_DISPLAY_ADVICE}"
    needed = REQUIRED_LIBRARIES | X11_LIBRARIES if platform == "xcb" else REQUIRED_LIBRARIES
    if missing := [library for library in needed if not _can_load(library)]:
        packages = " ".join(needed[library] for library in missing)
        return (
            f"Qt needs system libraries that are missing: {', '.join(missing)}.\n"
            f"On Debian or Ubuntu, run: sudo apt install {packages}"
        )
    if platform == "xcb" and not _can_connect_to_display():
        return f'The display "{display}" cannot be opened.\n{NO_DISPLAY_ADVICE}'
    return None


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _can_connect_to_display() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    # The connection is left open, because an X server may reset when its last client disconnects.
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(xcb.xcb_connect(None, None)))
