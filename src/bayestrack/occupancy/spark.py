"""Occupancy on Spark. It needs the extra ``spark``, and Java 17.

Each function works in the SparkSession of the DataFrame that it is given. No rows come back to
the driver, and the executors need bayestrack too.
"""

import copy
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from bayestrack.occupancy._base import RoomEstimator
from bayestrack.occupancy._elm import ELM
from bayestrack.occupancy._elm_equations import BATCH_ROWS, NormalEquations
from bayestrack.occupancy._estimator import OccupancyEstimator
from bayestrack.occupancy._intervals import check_coverage
from bayestrack.occupancy._paper import paper_forest
from bayestrack.occupancy._unlabelled import MassBalanceEstimator

try:
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.classification import RandomForestClassifier
    from pyspark.ml.feature import Imputer, VectorAssembler
    from pyspark.sql import DataFrame, Row, functions, types
    from pyspark.sql.pandas.functions import pandas_udf
except ImportError as error:
    raise ImportError('this needs Spark: pip install "bayestrack[spark]", and Java 17') from error

__all__ = ["estimate_fleet", "fit_elm", "fit_forest", "predict"]

AnyELM = TypeVar("AnyELM", bound=ELM)
_MOST_CLASSES = 1000


def fit_forest(
    rows: DataFrame,
    features: Sequence[str] = ("co2", "damper"),
    label: str = "count",
    *,
    max_depth: int = 10,
    random_state: int = 42,
) -> PipelineModel:
    """Fit the paper's forest with MLlib, with the settings of `paper_forest`.

    MLlib needs a limit on the depth, of at most 30. The result's ``transform`` adds a
    ``prediction`` column, and takes a missing input to be its median.
    """
    complete = _complete(rows, [*features, label])
    target = _column(label)
    lowest, highest = _aggregate(complete, functions.min(target), functions.max(target))
    if lowest < 0 or highest >= _MOST_CLASSES:
        raise ValueError(f"{label!r} must hold counts from 0 to 999, not {lowest:g} to {highest:g}")
    # Without this description MLlib refuses more than 100 classes.
    classes = {"ml_attr": {"type": "nominal", "num_vals": max(round(highest) + 2, 2)}}
    complete = complete.withColumn(label, functions.round(target)).withMetadata(label, classes)
    filled = [f"filled_{number}" for number in range(len(features))]
    local = paper_forest(random_state)
    stages = [
        Imputer(strategy="median", inputCols=list(features), outputCols=filled),
        VectorAssembler(inputCols=filled, outputCol="features"),
        RandomForestClassifier(
            labelCol=label,
            numTrees=local.n_estimators,
            impurity=local.criterion,
            featureSubsetStrategy=local.max_features,
            maxDepth=max_depth,
            seed=random_state,
        ),
    ]
    return Pipeline(stages=stages).fit(complete)  # type: ignore[arg-type]


def fit_elm(
    elm: AnyELM, rows: DataFrame, features: Sequence[str] = ("co2", "damper"), label: str = "count"
) -> AnyELM:
    """Fit a copy of an `ELMClassifier` or `ELMRegressor`, as its own ``fit`` would.

    Each partition sums its normal equations, and only those sums travel. Rows with a missing
    value are left out.
    """
    if not isinstance(elm, ELM):
        raise TypeError(f"elm must be an ELMClassifier or an ELMRegressor, not {elm!r}")
    complete = _complete(rows, [*features, label])
    summaries = [
        f(_column(name)) for f in (functions.mean, functions.stddev_pop) for name in features
    ]
    mean, deviation = np.reshape(_aggregate(complete, *summaries), (2, -1))
    fitted: AnyELM = clone(elm)
    fitted.n_features_in_, fitted.feature_names_in_ = len(features), np.array(features, object)
    if is_classifier(fitted):
        training = fitted._start_classification(_classes(complete, label))
    else:
        training = fitted._start_regression()
    layer, encode, n_outputs = training.layer(mean, deviation), training.encode, training.n_outputs

    def add_up(partition: Iterable[Row]) -> Iterator[NormalEquations]:
        equations, remaining = None, iter(partition)
        while batch := list(itertools.islice(remaining, BATCH_ROWS)):
            table = np.array(batch, dtype=np.float64)
            equations = equations or NormalEquations(layer, n_outputs)
            equations.add(table[:, :-1], table[:, -1], encode)
        if equations:
            yield equations

    training.equations = complete.rdd.mapPartitions(add_up).treeReduce(operator.iadd)
    training.solution()
    return fitted


def predict(elm: ELM, rows: DataFrame) -> DataFrame:
    """Add a ``prediction`` column from a fitted ELM. It is null where an input is missing."""
    check_is_fitted(elm)
    if not hasattr(elm, "feature_names_in_"):
        raise ValueError("the ELM does not know its columns' names: fit it on a DataFrame")
    names = list(elm.feature_names_in_)
    _require(rows, names)
    elm._training.solution()
    light = copy.copy(elm)  # without the sums and the rows, which only training needs
    light._training = copy.copy(elm._training)
    light._training.equations, light._training.waiting = None, []

    def predict_batch(inputs: pd.DataFrame) -> pd.Series:
        known = np.isfinite(inputs.to_numpy()).all(axis=1)
        predictions = pd.Series(np.nan, index=inputs.index)
        if known.any():
            predictions[known] = light.predict(inputs[known])
        return predictions

    udf = pandas_udf(predict_batch, "double")  # type: ignore[call-overload]
    return rows.withColumn("prediction", udf(functions.struct(*map(_number, names))))


def estimate_fleet(
    rows: DataFrame,
    estimator: RoomEstimator | None = None,
    *,
    room: str = "room",
    time: str = "time",
    label: str = "count",
    coverage: float = 0.9,
) -> DataFrame:
    """Fit an estimator to each room, and estimate all of that room's rows.

    Parameters
    ----------
    rows : DataFrame
        The columns `room`, `time` and ``co2``, and any of ``damper``, `label` and the estimator's
        inputs. The label is null where it is unknown. A room with no labels at all needs the
        columns ``volume`` and ``airflow``, and gets a `MassBalanceEstimator`. Times of day are
        those of the session's time zone.
    estimator : OccupancyEstimator
        By default ``OccupancyEstimator(random_state=0)``.

    Returns
    -------
    DataFrame
        The columns `room`, `time`, ``estimate``, ``low``, ``high`` and ``error``. A room that
        fails has one row, with the reason in ``error`` and nulls beside it.
    """
    check_coverage(coverage)
    template = clone(estimator or OccupancyEstimator(random_state=0))
    inputs = np.atleast_1d(getattr(template, "inputs", ())).tolist()
    _require(rows, [room, time, "co2", *inputs])
    time_type = rows.schema[time].dataType
    if not isinstance(time_type, types.TimestampType | types.TimestampNTZType):
        raise TypeError(f"column {time!r} must hold timestamps: convert it with to_timestamp")
    numbers = dict.fromkeys(["co2", "damper", label, "volume", "airflow", *inputs])
    # Spark would hand over clock times, in which an hour comes twice. Instants are unambiguous.
    zoned = isinstance(time_type, types.TimestampType)
    zone = rows.sparkSession.conf.get("spark.sql.session.timeZone") if zoned else None
    instants = functions.unix_micros(_column(time)) if zoned else _column(time)
    selected = rows.select(
        _column(room), instants.alias(time), *(_number(x) for x in numbers if x in rows.columns)
    )

    def estimate_room(log: pd.DataFrame) -> pd.DataFrame:
        name = log[room].iloc[:1].reset_index(drop=True)
        try:
            log = log.dropna(subset=time).sort_values([time, "co2"], ignore_index=True)
            times = pd.to_datetime(log[time], unit="us", utc=True) if zoned else log[time]
            X = log.set_axis(pd.DatetimeIndex(times.dt.tz_convert(zone) if zoned else times))
            estimates = _fit_room(template, X, label).estimate(X, coverage).to_numpy()
            outcome = log[[room, time]].assign(error=None)
        except Exception as error:  # whatever is wrong with one room, the others must finish
            estimates = np.full((1, 3), np.nan)
            outcome = pd.DataFrame({room: name, time: None, "error": f"{error}" or repr(error)})
        return outcome.assign(estimate=estimates[:, 0], low=estimates[:, 1], high=estimates[:, 2])

    schema = types.StructType().add(room, rows.schema[room].dataType)
    schema.add(time, selected.schema[time].dataType)
    for name in ("estimate", "low", "high"):
        schema.add(name, "double")
    # Rooms are few bytes but much work, so Spark must not merge them into one small partition.
    n_tasks = int(rows.sparkSession.conf.get("spark.sql.shuffle.partitions") or 200)
    rooms = selected.repartition(n_tasks, _column(room)).groupBy(_column(room))
    result = rooms.applyInPandas(estimate_room, schema.add("error", "string"))
    return result.withColumn(time, functions.timestamp_micros(_column(time))) if zoned else result


def _fit_room(template: RoomEstimator, X: pd.DataFrame, label: str) -> RoomEstimator:
    counts = X[label] if label in X and X[label].notna().any() else None
    size = X.reindex(columns=["volume", "airflow"]).median()
    if counts is None and size.notna().all():
        return MassBalanceEstimator(size["volume"], size["airflow"], causal=template.causal).fit(X)
    fitted: RoomEstimator = clone(template).fit(X, counts)
    return fitted


def _column(name: str) -> Any:
    """The column with exactly this name, even if it has a dot."""
    return functions.col(f"`{name.replace('`', '``')}`")


def _number(name: str) -> Any:
    return _column(name).try_cast("double").alias(name)


def _require(rows: DataFrame, names: Sequence[str]) -> None:
    if not isinstance(rows, DataFrame):
        raise TypeError("rows must be a Spark DataFrame: make one with spark.createDataFrame")
    for name in names:
        if name not in rows.columns:
            raise ValueError(f"the DataFrame has no column {name!r}, only {rows.columns}")


def _complete(rows: DataFrame, names: Sequence[str]) -> DataFrame:
    _require(rows, names)
    numbers = rows.select(*map(_number, names))
    for name in names:
        numbers = numbers.where(functions.abs(_column(name)) < np.inf)  # NaN sorts above infinity
    return numbers


def _aggregate(rows: DataFrame, *summaries: Any) -> list[float]:
    values = list(rows.agg(*summaries).head(1)[0])
    if None in values:
        raise ValueError(f"no row has numbers in all of {rows.columns}")
    return values


def _classes(rows: DataFrame, label: str) -> Any:
    found = rows.select(_column(label)).distinct().head(_MOST_CLASSES + 1)
    classes = np.sort([row[0] for row in found])
    if len(classes) > _MOST_CLASSES or (classes % 1).any():
        raise ValueError(f"{label!r} must hold at most 1,000 whole numbers: use ELMRegressor")
    return classes.astype(np.int64)
