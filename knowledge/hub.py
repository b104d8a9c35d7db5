"""Model files from Hugging Face, kept in the cache folder. These calls block: use them in a child."""

import io
import os
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from knowledge.documents import Progress
from knowledge.errors import DownloadError
from knowledge.folders import expand


class NotServed(DownloadError):
    """The hub answered, and does not give out this file."""


def default_cache() -> Path:
    import platformdirs

    return expand(os.environ.get("CREWROOM_CACHE") or platformdirs.user_cache_dir("crewroom"))


def model_folder(cache: Path, name: str) -> Path:
    """Where a model is once it is whole: the folder appears in one step."""
    return cache / "models" / re.sub(r"[^\w.-]+", "--", name)


def make_once(cache: Path, name: str, build: Callable[[Path, Path], None], progress: Progress) -> Path:
    """Has `build(downloads, out)` fill the model's folder, unless some process already did.

    Finished downloads outlive a failure, so that the next try need not fetch them again.
    """
    from filelock import FileLock

    folder = model_folder(cache, name)
    work = cache / "downloads" / folder.name
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        progress(f"Preparing {name}")
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                shutil.rmtree(work / "out", ignore_errors=True)
                (work / "out").mkdir(parents=True)
                build(work, work / "out")
                (work / "out").rename(folder)
                shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise DownloadError(
            f"Cannot store the model {name} in {cache}: {error.strerror or error}. "
            "Make room there, or set CREWROOM_CACHE to another folder."
        ) from error
    return folder


def fetch(repo: str, filename: str, downloads: Path, progress: Progress) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    bar = _reporting_bar(f"Downloading {repo.rsplit('/', 1)[-1]} ({filename})", progress)
    try:
        return Path(hf_hub_download(repo, filename, local_dir=downloads, cache_dir=downloads / "hub", tqdm_class=bar))
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the disk's fault, not the hub's
        responses = [getattr(cause, "response", None) for cause in (error, error.__cause__)]
        if any(response is not None and response.status_code in (401, 403, 404) for response in responses):
            raise NotServed(
                f"Hugging Face does not serve {filename} of {repo}. Check the name; a gated model needs HF_TOKEN."
            ) from error
        raise DownloadError(
            f"Could not download {filename} of {repo} from Hugging Face ({type(error).__name__}). "
            "It is needed once: check the network or set HF_ENDPOINT to a mirror, then try again."
        ) from error


def _reporting_bar(title: str, progress: Progress) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        told = 0.0

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            if (self.total or 0) > 1e6 and time.monotonic() - self.told > 0.5:
                self.told = time.monotonic()
                progress(f"{title}: {self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB")

    return Bar
