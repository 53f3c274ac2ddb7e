"""The logs that an `occupancy` command reads, and the files that it writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from bayestrack import io, plot
from bayestrack.cli._common import check_plot, save_plot, tell


class RoomFiles:
    def __init__(self, table: Path | None, picture: Path | None, overwrite: bool) -> None:
        self._table, self._picture, self._overwrite = table, picture, overwrite
        check_plot(picture)
        io.check_outputs([table, picture], overwrite=overwrite)

    def read(self, files: list[Path], **options: Any) -> pd.DataFrame:
        log = io.read_building_log(files, **options)
        io.check_outputs([self._table], overwrite=self._overwrite, inputs=log.attrs["files"])
        columns = ", ".join(f"{role} from {name!r}" for role, name in log.attrs["columns"].items())
        tell(f"Read {len(log):,} rows, {log.index[0]} to {log.index[-1]}: {columns}.")
        return log

    def read_labelled(
        self, files: list[Path], count: str | None, options: dict[str, Any]
    ) -> pd.DataFrame:
        log = self.read(files, count=count or True, **options)
        with naming(files):
            if "count" not in log:
                raise ValueError(
                    "no column is a head count: choose one with --count. A room without any can "
                    "be estimated with --volume and --airflow"
                )
        return log

    def write(self, table: pd.DataFrame, log: pd.DataFrame, estimates: pd.DataFrame) -> None:
        if self._table:
            with io.whole_file(self._table, overwrite=self._overwrite) as draft:
                table.to_csv(draft)
            tell(f"Wrote {self._table}")
        if self._picture:
            save_plot(plot.occupancy_log(log, estimates), self._picture, self._overwrite)
            tell(f"Wrote {self._picture}")


@contextmanager
def naming(files: list[Path]) -> Iterator[None]:
    """The estimators see only tables, so their errors do not name the files."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{', '.join(map(str, files))}: {error}") from None
