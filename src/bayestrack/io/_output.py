"""Output files that appear whole or not at all."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bayestrack._types import FilePath

__all__ = ["check_outputs", "whole_file"]


def check_outputs(
    outputs: Iterable[FilePath | None], *, overwrite: bool, inputs: Iterable[FilePath | None] = ()
) -> None:
    """Refuse, before the work starts, outputs that cannot be written or that would destroy data.

    An output that is one of the `inputs` is refused even with `overwrite`. None is passed over.
    """
    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in (Path(output) for output in outputs if output is not None):
        if path.resolve() in taken:
            raise FileExistsError(f"{path} is also an input or another output: choose another name")
        taken.add(path.resolve())
        if path.exists() and not path.is_file():
            raise OSError(f"{path} is a folder or a device: give the name of a file")
        if path.exists() and not overwrite:
            raise FileExistsError(
                f"{path} exists: choose another name, or ask to replace it "
                "(--overwrite, or overwrite=True in Python)"
            )
        if not path.parent.is_dir():
            raise FileNotFoundError(f"the folder of {path} does not exist: create it first")


@contextmanager
def whole_file(path: FilePath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft to write to. It takes the name `path` only if the block ends without error."""
    check_outputs([path], overwrite=overwrite)
    final = Path(path).resolve()
    # The suffix stays, because writers choose their format by it.
    draft = final.with_name(f"{final.stem}.partial-{secrets.token_hex(3)}{final.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}; choose another folder") from error
    try:
        yield draft
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
