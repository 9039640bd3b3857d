"""The network's weights: one file that is downloaded once and verified.

Nothing else in EigenLens uses the internet.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from engine.core.files import cache_folder, make_folder, open_atomically
from engine.core.progress import Progress
from engine.errors import InputError, MissingWeightsError

MODEL_NAME = "facebook/dinov2-small"
FILE_NAME = "model.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FILE_BYTES = 88_249_960
SIZE_TEXT = f"{FILE_BYTES / 1e6:.0f} MB"
COPY_BLOCK_BYTES = 1 << 16

_DOWNLOAD_HINT = "Analysis > Network in the window, or: eigenlens network --download"
_MANUAL_DOWNLOAD_HINT = (
    f"Or fetch {FILE_NAME} from the page of {MODEL_NAME} on Hugging Face with any computer, "
    "and give its folder (Use a Folder, or --weights DIR)."
)


def path() -> Path:
    return cache_folder() / f"dinov2-small-{SHA256[:12]}.safetensors"


def is_installed() -> bool:
    return path().is_file() and path().stat().st_size == FILE_BYTES


def verify() -> Path:
    """Check the weights' hash, and return their path. Raise an error if they are missing or damaged."""
    try:
        with path().open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError, NotADirectoryError:
        raise MissingWeightsError(
            f"This needs the network {MODEL_NAME}, which is not on this computer. "
            f"Download it once ({SIZE_TEXT}) with {_DOWNLOAD_HINT}.\n{_MANUAL_DOWNLOAD_HINT}"
        ) from None
    except OSError as error:
        raise InputError(f"{path()} cannot be read ({error.strerror}). Check its permissions.") from error
    if checksum != SHA256:
        with suppress(OSError):  # The damaged file is deleted, so that the download is offered again.
            path().unlink()
        raise MissingWeightsError(
            f"The network's weights are damaged. Download them again ({SIZE_TEXT}) with {_DOWNLOAD_HINT}."
        )
    return path()


def fetch_unless_installed(say: Callable[[str], object], progress: Progress) -> None:
    """Download missing weights without asking. Use this only if the user has asked for the network."""
    if not is_installed():
        say(f"Downloading {MODEL_NAME} ({SIZE_TEXT}) from Hugging Face, once. No image leaves this computer.")
        download(progress)


def download(progress: Progress) -> None:
    """Download the weights, and keep them only if their checksum is right."""
    from huggingface_hub import constants, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    from engine.features.network.download import download_bytes

    stage = f"Downloading the network ({SIZE_TEXT})"
    progress(stage, 0, FILE_BYTES)
    if constants.HF_HUB_OFFLINE:
        raise InputError(
            "The network cannot be downloaded while HF_HUB_OFFLINE is set. Unset it.\n"
            f"{_MANUAL_DOWNLOAD_HINT}"
        )
    url = hf_hub_url(MODEL_NAME, FILE_NAME, revision=REVISION)
    outcome = download_bytes(url, FILE_BYTES, lambda received: progress(stage, received, FILE_BYTES))
    try:
        content = outcome.result()
    except HfHubHTTPError as error:
        raise InputError(
            f"The network could not be downloaded: the server answered {error.response.status_code}. "
            f"Try again later.\n{_MANUAL_DOWNLOAD_HINT}"
        ) from error
    except Exception as error:
        # Catch every error, because the error types depend on which HTTP library huggingface-hub uses.
        cause = str(error) or type(error).__name__
        raise InputError(
            f"The network could not be downloaded ({cause[:150]}). "
            f"Check the connection and try again.\n{_MANUAL_DOWNLOAD_HINT}"
        ) from error
    mismatch_message = (
        "The download is not the file that was expected, and was not kept. Try again.\n"
        f"{_MANUAL_DOWNLOAD_HINT}"
    )
    _verify_and_store([content], stage, progress, mismatch_message)


def install_from_folder(folder: Path, progress: Progress) -> None:
    """Install the weights from a folder that holds them. `folder` may also be the file itself."""
    candidates = (
        [folder]
        if folder.is_file()
        else sorted(folder.glob("*.safetensors"), key=lambda candidate: candidate.name != FILE_NAME)
    )
    if not candidates:
        raise InputError(
            f"{folder} has no {FILE_NAME}. Put that file of {MODEL_NAME} there ({SIZE_TEXT}), or download it."
        )
    mismatch_message = (
        f"{candidates[0]} is not the {FILE_NAME} of {MODEL_NAME}, or is damaged. "
        f"Fetch it again ({SIZE_TEXT})."
    )
    try:
        with candidates[0].open("rb") as file:
            _verify_and_store(
                iter(partial(file.read, COPY_BLOCK_BYTES), b""),
                "Copying the network",
                progress,
                mismatch_message,
            )
    except OSError as error:
        raise InputError(
            f"{candidates[0]} cannot be read ({error.strerror}). Check its permissions."
        ) from error


def _verify_and_store(blocks: Iterable[bytes], stage: str, progress: Progress, mismatch_message: str) -> None:
    data = bytearray()
    for block in blocks:
        data += block
        progress(stage, len(data), FILE_BYTES)
        if len(data) > FILE_BYTES:
            break
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise InputError(mismatch_message)
    make_folder(path().parent)
    with open_atomically(path()) as file:
        file.write(data)
