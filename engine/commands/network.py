"""`eigenlens network`, and the weights that another command is given or asks for."""

import sys
from argparse import Namespace
from typing import Any

from engine.commands.terminal import Bar, say
from engine.core.catalog import FEATURES
from engine.core.files import cache_folder
from engine.core.paths import user_path
from engine.features.network import cache, weights
from engine.sources.examples import PREFIX


def provide(arguments: Namespace, overrides: dict[str, Any]) -> None:
    """Typing `--features network` asks for the download. Opening a saved analysis that used it does not."""
    with Bar() as bar:
        if arguments.weights:
            weights.adopt(arguments.weights, bar)
        elif FEATURES[overrides.get("features", "pixels")].needs_weights and (
            arguments.source.startswith(PREFIX) or user_path(arguments.source).exists()
        ):
            weights.fetch_unless_installed(say, bar)


def run(arguments: Namespace, _overrides: dict[str, Any]) -> None:
    if arguments.clear_cache:
        cache.clear()
    if arguments.download:
        with Bar() as bar:
            weights.fetch_unless_installed(say, bar)
    state = "installed" if weights.installed() else "not installed; add --download or --weights DIR"
    say(f"Network: {weights.MODEL} ({weights.SIZE}), {state}", sys.stdout)
    say(f"Cached vectors: {cache.size_text()}\nFolder: {cache_folder()}", sys.stdout)
