"""Getting a local model's weights: download once, quantise once, then work offline.

Run as a program it quantises, so that the memory which that takes is given back, and running out
of it ends in a message.
"""

import hashlib
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from caliper_opt.errors import BadInput, CannotRun

_WANTED = ["*.safetensors", "*.json", "*.jinja"]
_SUBFOLDERS = ["*/*"]  # they hold the same weights in other formats


def quantised(model_id: str) -> Path:
    """The folder of a model's 4-bit weights. `model_id` names a repository or a folder."""
    folder = Path(model_id).expanduser()
    try:
        target = _place_for(_fingerprint(folder) if folder.is_dir() else model_id)
        if not target.exists():
            source = folder if folder.is_dir() else _download(model_id)
            _quantise_apart(model_id, source, target)
    except OSError as error:
        raise CannotRun(f"local:{model_id}: its weights could not be stored: {error}") from error
    return target


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def cause(error: Exception) -> str:
    """The runtime's errors go on with a Rust backtrace."""
    return str(error).partition("\n")[0]


def _place_for(identity: str) -> Path:
    # The file format belongs to the runtime, and can change with its version.
    key = hashlib.sha256(f"{identity}\0{version('mistralrs')}".encode()).hexdigest()[:16]
    return hub.cached_assets_path("caliper-opt", "models", "q4k") / key


def _fingerprint(folder: Path) -> str:
    """Changes when the user replaces the weights."""
    times = [path.stat().st_mtime_ns for path in sorted(folder.glob("*.safetensors"))]
    if not times:
        raise BadInput(f"local:{folder}: the folder has no .safetensors file.")
    return f"{folder.resolve()}\0{times}"


def _download(model_id: str) -> Path:
    try:
        if size := _missing_bytes(model_id):
            cache = hub.constants.HF_HUB_CACHE
            announce(f"Downloading {model_id} once: {size / 1e9:.1f} GB, into {cache}.")
        return Path(
            hub.snapshot_download(model_id, allow_patterns=_WANTED, ignore_patterns=_SUBFOLDERS)
        )
    except BadInput:
        raise
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise BadInput(
            f"local:{model_id}: no such folder, and no such model on Hugging Face that you may "
            "read. Write local:OWNER/NAME or local:FOLDER; for a gated model, set HF_TOKEN."
        ) from error
    except Exception as error:  # the hub's client lets those of its transports through
        raise CannotRun(
            f"local:{model_id} could not be downloaded. Check the name, the network and the free "
            f"disk space, and run again. The cause: {error}"
        ) from error


def _missing_bytes(model_id: str) -> int:
    with disable_progress_bars():
        files = hub.snapshot_download(
            model_id, allow_patterns=_WANTED, ignore_patterns=_SUBFOLDERS, dry_run=True
        )
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise BadInput(f"local:{model_id} has no .safetensors weights. Name a model that has.")
    return sum(file.file_size or 0 for file in files if file.will_download)


def _quantise_apart(model_id: str, source: Path, target: Path) -> None:
    size = sum(path.stat().st_size for path in source.glob("*.safetensors"))
    memory = f"{size * 1.3 / 1e9:.1f} GB of memory"  # the weights as they are, and at 4 bits
    announce(f"Quantising {model_id} once, which takes about {memory}.")
    command = [sys.executable, "-P", "-m", __name__, str(source), str(target)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode < 0:
        raise CannotRun(f"Quantising {model_id} was killed. It needs about {memory} free.")
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise CannotRun(f"local:{model_id} could not be quantised: {said}")


def _quantise(source: Path, target: Path) -> None:
    from mistralrs import ModelDType, Runner, Which

    partial = target.with_suffix(".partial")
    with FileLock(target.with_suffix(".lock")):
        if target.exists():  # another run got there first
            return
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        # On a CPU the default is 32-bit floats, which give the same file from 5 GB more memory.
        which: Any = Which.Plain(
            str(source), write_uqff=str(partial / "q4k.uqff"), dtype=ModelDType.BF16
        )
        Runner(which, in_situ_quant="Q4K", token_source="none")
        partial.rename(target)


if __name__ == "__main__":
    try:
        _quantise(*map(Path, sys.argv[1:]))
    except (OSError, ValueError) as failure:
        sys.exit(cause(failure))
