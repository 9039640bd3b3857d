"""The command `eigenlens network`, and the code that provides the weights for the other commands."""

import sys
from argparse import Namespace
from typing import Any

from engine.commands.terminal import TerminalProgress, print_message
from engine.core.catalog import FEATURES
from engine.core.files import cache_folder
from engine.core.paths import expand_user_path
from engine.features.network import cache, weights
from engine.sources.examples import EXAMPLE_PREFIX


def provide_weights(arguments: Namespace, overrides: dict[str, Any]) -> None:
    """Install the weights from `--weights`, or download them if the user typed `--features network`.

    Opening a saved analysis that used the network never starts a download.
    """
    with TerminalProgress() as bar:
        if arguments.weights:
            weights.install_from_folder(arguments.weights, bar)
        elif FEATURES[overrides.get("features", "pixels")].needs_weights and (
            arguments.source.startswith(EXAMPLE_PREFIX) or expand_user_path(arguments.source).exists()
        ):
            weights.fetch_unless_installed(print_message, bar)


def run(arguments: Namespace, _overrides: dict[str, Any]) -> None:
    if arguments.clear_cache:
        cache.clear()
    if arguments.download:
        with TerminalProgress() as bar:
            weights.fetch_unless_installed(print_message, bar)
    state = "installed" if weights.is_installed() else "not installed; add --download or --weights DIR"
    print_message(f"Network: {weights.MODEL_NAME} ({weights.SIZE_TEXT}), {state}", sys.stdout)
    print_message(f"Cached vectors: {cache.describe_size()}\nFolder: {cache_folder()}", sys.stdout)
