"""Jobs that a server computes."""

import json
import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from . import _arrays, _groups, _native
from ._arrays import (
    Path,
    Table,
    choose_aloud,
    choose_columns,
    from_bytes,
    is_real,
    labels_named,
    listed,
    name_of,
    table,
    warn,
)
from ._compiled import CompiledModel, Inputs, _Array, _Outputs, predicted
from ._groups import Grouping
from ._model import Model, ModelLike, TrainedModel, as_model
from ._party import connect
from ._passphrase import to_unlock
from ._read import Codes, without
from ._statistics import Cohort, stored_names, warn_all


class Client:
    """A client of the `analytics-server` at `url`. With no URL, each call starts one on loopback, and stops it.

    `token` defaults to TACIT_TOKEN, and `ca_file`, the certificate of a private authority, to TACIT_CA_FILE. A job on
    a frame or an image makes keys that fit it, and drops them. A frame's statistics and scores can be shown to the
    server. A result that cannot comes with a warning.

    `passphrase` opens the key folders of data sets, and defaults to TACIT_PASSPHRASE. A request that finds the server
    busy is retried for `retry_seconds`, which defaults to TACIT_RETRY_SECONDS, or to 300.

    With any frame, `missing` has further codes for a missing cell, such as -99 or "Unknown". They hold in every column:
    numbers by value, and text in any case.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca_file: Path | None = None,
        passphrase: str | None = None,
        retry_seconds: float | None = None,
    ) -> None:
        server = None if url is None else connect(url, token, ca_file, retry_seconds)
        self._remote = None if server is None else _native.Session(server, to_unlock(passphrase))

    def _session(self) -> _native.Session:
        return self._remote or _native.Session.embedded()

    def _caution(self, results: str, remedy: str = "") -> None:
        """Warns that `results` are only rounded. An embedded server is this program itself."""
        if self._remote is not None:
            warn(
                f"the last digits of {results} may show the encryption's noise, which can give away the key; keep them "
                f"from whoever runs the server{remedy}"
            )

    def _store(self) -> _native.Session:
        if self._remote is None:
            raise ValueError("only a server keeps data sets and models; give the Client its URL")
        return self._remote

    def _of_frame(self, frame: pd.DataFrame, columns: Iterable[Hashable] | None, by: Hashable | None) -> Cohort:
        labels, codes, values = choose_aloud(frame, columns, [by]), None, None
        if by is not None:
            labels = choose_columns(frame, [label for label in labels if label != by])
            places, values = pd.factorize(_arrays.column(frame, by), sort=True)
            codes = np.where(places < 0, np.nan, places)
        return Cohort(partial(self._session().of_frame, table(frame, labels), str(by), codes), by, labels, values)

    def _of_stored(self, dataset: str, keys: Path, columns: Iterable[Hashable] | None, by: Hashable | None) -> Cohort:
        return Cohort(partial(self._store().of_stored, dataset, keys, *stored_names(columns, by)), by)

    def stats(
        self,
        frame: pd.DataFrame,
        columns: Iterable[Hashable] | None = None,
        *,
        by: Hashable | None = None,
        missing: Codes = (),
    ) -> pd.DataFrame:
        """The count, mean, variance and std of `columns`, or of every numeric one, with a row for each.

        Without `columns`, a warning names those that are not numeric, as it does in `corr` and `upload`.

        Missing cells are left out of their column, and the variance divides by count - 1. With `by`, there is a row
        for each value of that column and each of the others; rows that lack it are left out.
        """
        frame = without(frame, missing)
        return self._of_frame(frame, columns, by).stats()

    def corr(
        self, frame: pd.DataFrame, columns: Iterable[Hashable] | None = None, *, missing: Codes = ()
    ) -> pd.DataFrame:
        """Pearson's correlation of each pair of up to 100 columns, over the rows that have both."""
        frame = without(frame, missing)
        return self._of_frame(frame, columns, None).corr()

    def welch(
        self, frame: pd.DataFrame, columns: Iterable[Hashable] | None = None, *, by: Hashable, missing: Codes = ()
    ) -> pd.DataFrame:
        """Welch's t-test of each column between the two values of `by`, with a row for each column.

        `t` is positive if the mean of the group `first` is above that of `second`, and `p` is two-sided. They are NaN,
        like `df`, if a group has under two values, or both are constant.
        """
        frame = without(frame, missing)
        return self._of_frame(frame, columns, by).welch()

    def train(
        self,
        frame: pd.DataFrame,
        label: Hashable | None = None,
        *,
        positive: Hashable | None = None,
        ignore: Iterable[Hashable] = (),
        categorical: Iterable[Hashable] = (),
        formula: str | None = None,
        penalty: float | None = None,
        encrypted: bool = False,
        steps: int | None = None,
        dry_run: bool = False,
        missing: Codes = (),
    ) -> TrainedModel:
        """Fits a logistic regression of `label` on every other numeric column, as by `tacit train`.

        It gives the probability of the value `positive`, which may be left out for 0 and 1, True and False, or yes and
        no. Rows with a missing cell, and columns that are constant, are left out with a warning.

        Each column in `categorical` gives a feature for each of its values but the first, in sorted order. A `formula`
        as in R, such as "died ~ age * sex + log(crp)", names the label and the features; there, text and the dtype
        `category` are categorical too.

        It runs **in the clear, in this process**, with an L2 `penalty` on the standardised features: 1 unless given,
        and 0 for the maximum likelihood. With `encrypted`, the server takes 16 Nesterov steps, or 1 to 50 `steps`, on
        the encrypted table, with no penalty. That takes gigabytes and minutes; `dry_run` takes the same steps on plain
        floats, here and at once.
        """
        frame = without(frame, missing)
        if not encrypted and (steps is not None or dry_run):
            raise ValueError("steps and dry_run belong to encrypted training; pass encrypted=True")
        if encrypted:
            steps = _arrays.natural("steps", 16 if steps is None else steps)
        ignored, categories = listed(ignore), listed(categorical)
        for other in [*([] if label is None else [label]), *ignored, *categories]:
            _arrays.column(_arrays.require_frame(frame), other)
        if formula is None:
            rows = _all_features(frame, label, ignored, categories)
        elif ignored:
            raise ValueError("a formula names all the features; leave out ignore=")
        else:
            label, rows, categories = _formula_features(frame, label, formula, categories)
        terms = formula, [str(found) for found in categories if found not in ignored], penalty
        fitted = self._session().train(rows, _outcome(label, positive, ()), terms, steps, dry_run)
        model, report = map(json.loads, fitted)
        if encrypted and not dry_run:
            self._caution("the model's weights")
        _warn_skipped(report["skipped"])
        if report["rows_dropped"]:
            gaps = ", ".join(f"{gap['name']!r} in {gap['rows']}" for gap in report["gaps"][:5])
            warn(f"left out {report['rows_dropped']} of {len(frame)} rows with missing cells, such as {gaps}")
        trained = TrainedModel(**model)
        trained.positive = report["positive"]
        trained.rows_used = report["rows_used"]
        trained.accuracy = report["accuracy"]
        return trained

    def gwas(
        self,
        frame: pd.DataFrame,
        label: Hashable,
        *,
        positive: Hashable | None = None,
        ignore: Iterable[Hashable] = (),
        include: Iterable[Hashable] = (),
        missing: Codes = (),
    ) -> pd.DataFrame:
        """The allelic chi-square test of each SNP against `label`, as by `tacit gwas`, with a row for each SNP.

        Genotypes are letter pairs such as "AG", or 0, 1 and 2. Other columns are left out with a warning, unless they
        are in `ignore`; `include` names SNPs that look like covariates. `cases_1` counts the first of the `alleles` in
        cases, and so on. Where `chi2` and `p` are NaN, `note` says why. `p` is not corrected for multiple tests.
        `attrs` has the label's `positive` value, and the numbers of `cases` and `controls`.
        """
        frame = without(frame, missing)
        labels = {name_of(found): found for found in choose_columns(frame, _arrays.require_frame(frame).columns)}
        text = frame.to_csv(index=False, header=list(map(str, frame.columns)))
        report = json.loads(self._session().gwas(text, _outcome(label, positive, ignore), _names(include)))
        warn_all(report["warnings"])
        _warn_skipped(report["skipped"])
        snps = report["snps"]
        tests = pd.DataFrame(
            {"alleles": ["/".join(snp["alleles"]) for snp in snps]}
            | {f"{arm}_{at + 1}": [snp[arm][at] for snp in snps] for arm in ["cases", "controls"] for at in range(2)}
            | {field: np.array([snp[field] for snp in snps], np.float64) for field in ["chi2", "p"]}
            | {"note": [snp.get("note", "") for snp in snps]},
            index=pd.Index([labels.get(snp["name"], snp["name"]) for snp in snps], name="snp"),
        )
        tests.attrs = {field: report[field] for field in ["positive", "cases", "controls"]}
        return tests

    def score(self, frame: pd.DataFrame, model: ModelLike, *, missing: Codes = ()) -> pd.Series:
        """Each row's probability, within 1e-5; NaN for a row that lacks a feature.

        `model` is a `Model`, its file or its fields, or a fitted scikit-learn LogisticRegression. A category that the
        model has never seen is an error.
        """
        frame = without(frame, missing)
        known = as_model(model, _arrays.require_frame(frame).columns)
        labels = labels_named(frame, _native.Session.model_columns(known.to_json()))
        rows = _groups.typed_table(frame, labels, labels_named(frame, known.levels))
        raw = self._session().score(rows, known.to_json())
        return pd.Series(from_bytes(raw), index=frame.index, name="probability")

    def predict(
        self, inputs: Inputs, model: CompiledModel | Path, *, keys: Path | None = None, missing: Codes = ()
    ) -> pd.DataFrame | NDArray[np.float64]:
        """A compiled model's outputs, with a row for each input: a frame for a frame, and else an array.

        With a URL, `model` is the name of one that the server holds. Without, it is a `CompiledModel` or its file. An
        input that the model cannot be trusted with has NaN, and a warning says why. `keys` is a folder to keep the
        secret key in, so that its evaluation keys go up only once.
        """
        inputs = without(inputs, missing)
        if (session := self._remote) is None:
            compiled = model if isinstance(model, CompiledModel) else CompiledModel.load(model)
            return predicted(lambda array: compiled._native.predict(array, keys), inputs)
        if not isinstance(model, str):
            raise TypeError("a server predicts with a model that it holds; call put_model, and give that name")

        def ask(array: _Array) -> _Outputs:
            outputs, is_flooded = _native.predict_on(session, model, array, keys)
            if not is_flooded:
                self._caution("the predictions", ", or ask the model's owner to compile it with flood=True")
            return outputs

        return predicted(ask, inputs)

    def evaluate(
        self,
        formula: str,
        frame: pd.DataFrame,
        *,
        precision: float = 20,
        headroom: float | None = None,
        flood: int | None = None,
        decryptions: int = 1,
        missing: Codes = (),
    ) -> pd.Series | float:
        """A formula of columns, as by `tacit eval`: a value for each row, or one in all.

        `precision` is -log2(largest error / largest true value). Rows that lack one of the columns are NaN, and count
        in no total. A date is its number of days since 1970.

        `flood` adds noise within that precision, so that the result can be shown to the server. It is the bits of
        statistical security, 30 to 40 in practice, for `decryptions` results under one key.
        """
        frame = without(frame, missing)
        labels = labels_named(frame, _native.Session.formula_columns(formula))
        setting = _arrays.flooding(flood, decryptions)
        rows = _groups.typed_table(frame, labels, [])
        raw, by_row, cautions = self._session().evaluate(rows, formula, precision, headroom, setting)
        warn_all(cautions)
        if flood is None:
            self._caution("the results", ", or pass flood=30")
        return pd.Series(from_bytes(raw), index=frame.index) if by_row else float(from_bytes(raw)[0])

    def filter_image(self, image: ArrayLike, *ops: str) -> NDArray[Any]:
        """Applies operations such as "gaussian:1.5" and "invert" in turn, as by `tacit image apply`.

        `image` is uint8, uint16 or int16, by row and column, with an optional last axis of grey, grey and alpha, RGB
        or RGBA. The result has the same dtype, and is rounded and clamped once.
        """
        raw, left, is_exact = _native.filter_image(self._session(), _arrays.image(image, "the image"), list(ops))
        if not is_exact:
            self._caution("the images")
        array = np.asarray(image)
        channels = array.shape[2] if array.ndim == 3 else 1
        shape = array.shape if left == channels else array.shape[:2] if left == 1 else (*array.shape[:2], left)
        return np.frombuffer(raw, np.int32).astype(array.dtype).reshape(shape)

    def match_images(
        self,
        query: ArrayLike,
        candidates: Iterable[ArrayLike] | Mapping[Hashable, ArrayLike],
        *,
        metric: Literal["l2", "l1"] = "l2",
    ) -> pd.DataFrame:
        """Each candidate's `distance` from `query` in grey levels, as by `tacit image match`, in the order given.

        The index is the candidates' positions, or the keys of a dict. All are images as in `filter_image`, of one shape
        and dtype. "l2" is Euclidean. "l1" sums absolute differences, is far slower, and comes with an `error_bound`.
        """
        sought, array = _arrays.image(query, "the query"), np.asarray(query)
        named = dict(candidates if isinstance(candidates, Mapping) else enumerate(candidates))
        if not named:
            raise ValueError("there are no candidates; give at least one")
        images = [_arrays.image(candidate, f"candidate {name!r}") for name, candidate in named.items()]
        for name, (_, form) in zip(named, images, strict=True):
            if form != sought[1]:
                raise ValueError(f"candidate {name!r} is unlike the query; make it {array.dtype} of {array.shape}")
        distances = json.loads(_native.match_images(self._session(), sought, images, metric))
        if any(distance.get("error_bound") for distance in distances):
            self._caution("the distances")
        return pd.DataFrame(distances, index=pd.Index(list(named)))

    def upload(
        self,
        frame: pd.DataFrame,
        dataset: str,
        keys: Path,
        *,
        columns: Iterable[Hashable] | None = None,
        bounds: Mapping[Hashable, tuple[float, float]] | None = None,
        allow_score: bool = False,
        by: Iterable[Hashable] = (),
        levels: Mapping[Hashable, Iterable[Hashable]] | None = None,
        corr: bool = True,
        min_rows: int = 0,
        batch: str = "",
        missing: Codes = (),
    ) -> int:
        """Creates a stored data set, as by `tacit upload`, and gives its number of rows.

        `keys` is a key folder, which gets the columns' names and bounds. A column without `bounds` may later
        take 16 times its range.

        `by` names the columns that statistics may be grouped by: the key's holder learns the totals of each group,
        however small. `levels` has the values that such a column may ever take, by default those in this frame.
        With `corr=False` the set gives only counts, means and variances, and uploads with gaps are half as large.

        The server gives no total while the set has fewer than `min_rows`. `batch` labels these rows, as in `append`.
        """
        frame = without(frame, missing)
        store, grouped = self._store(), listed(by)
        labels = _groups.stored_labels(frame, columns, grouped)
        declared = {label: _groups.declared_levels(label, values) for label, values in (levels or {}).items()}
        if strays := [label for label in declared if label not in grouped]:
            raise ValueError(f"column {strays[0]!r} has levels, but is not one to group by; add it to by")
        groupings = [Grouping.of(frame, label) for label in grouped]
        named = [(grouping.name, declared.get(grouping.label, grouping.levels)) for grouping in groupings]
        rows = _groups.table(frame, labels, groupings)
        return store.upload(rows, dataset, keys, (_ranges(bounds or {}), named, (allow_score, corr, min_rows)), batch)

    def create_dataset(
        self,
        dataset: str,
        keys: Path,
        bounds: Mapping[Hashable, tuple[float, float]],
        *,
        allow_score: bool = False,
        levels: Mapping[Hashable, Iterable[Hashable]] | None = None,
        corr: bool = True,
        min_rows: int = 0,
    ) -> None:
        """As `upload`, with no rows. The columns are those in `bounds`, and those in `levels` may be grouped by."""
        named = [(name_of(label), _groups.declared_levels(label, values)) for label, values in (levels or {}).items()]
        self._store().declare(dataset, keys, (_ranges(bounds), named, (allow_score, corr, min_rows)))

    def invite(self, dataset: str, keys: Path, out: Path) -> None:
        """Writes the one file that a clinic needs to append. The clinic passes it in place of `keys`."""
        self._store().invite(dataset, keys, out)

    def terms(self, dataset: str, keys: Path) -> str:
        """What to read before sending rows: the set's key and columns, and what its owner can learn."""
        return "\n".join(self._store().consent_text(dataset, keys))

    def append(
        self,
        frame: pd.DataFrame,
        dataset: str,
        keys: Path,
        *,
        batch: str = "",
        replace: bool = False,
        upload: str | None = None,
        consent: bool = False,
        missing: Codes = (),
    ) -> int:
        """Adds rows with the set's invitation or the key folder's public files, and gives how many.

        That is 0 if the same values in the set's columns came before with this `batch`, whatever the index and the
        other columns hold. Give each delivery its own `batch` if two may be alike.

        The frame must also have the columns that the set may be grouped by, with no value beyond their levels.

        With `replace`, the rows take the place of your upload of this `batch`, or of the one with the id `upload`.

        An invitation needs a `batch`, and `consent=True` to its `terms`. With a key folder, a set whose owner can read
        the rows gets a warning before they are sent.
        """
        if upload is not None and not replace:
            raise ValueError("upload names the one to replace; pass replace=True, or leave it out")
        if os.path.isfile(keys):
            terms = self.terms(dataset, keys)
            if consent is not True:
                raise PermissionError(f"nothing was sent; pass consent=True if you agree to this:\n{terms}")
            if not batch:
                raise ValueError("an upload by invitation needs a label to correct or withdraw it by; pass batch=")
        frame = without(frame, missing)
        names, by = self._store().stored_columns(dataset, keys)
        _arrays.require_frame(frame)
        stored = {name_of(name) for name in names}
        labels = [label for label in frame.columns if name_of(label) in stored]
        grouped = [label for label in frame.columns if name_of(label) in by]
        if absent := [name for name in [*names, *by] if name_of(name) not in map(name_of, labels + grouped)]:
            raise ValueError(f"the frame has no column {absent[0]!r}, which the data set has; add it")
        # Text in a column of numbers is a ValueError here, as a missing column is.
        try:
            rows = _groups.table(frame, labels, [Grouping.of(frame, label) for label in grouped])
        except TypeError as error:
            raise ValueError(*error.args) from None
        warn_all(self._store().cautions(dataset, keys, len(frame)))
        added, cautions = self._store().append(rows, dataset, keys, batch, (replace, upload))
        warn_all(cautions)
        others = [label for label in frame.columns if label not in labels and label not in grouped]
        _arrays.warn_left_out(others, "not in the data set", "give only its columns")
        return added

    def uploads(self, dataset: str, keys: Path) -> list[dict[str, Any]]:
        """The uploads that this token may change, each with its "id", "batch", "rows", "owner", "time" and "damaged"."""
        return list(json.loads(self._store().uploads(dataset, keys)))

    def withdraw(self, dataset: str, keys: Path, *, batch: str = "", upload: str | None = None) -> int:
        """Erases your upload of this `batch`, or the one with the id `upload`, and gives its number of rows."""
        if bool(batch) == (upload is not None):
            raise ValueError("name the upload once; pass either batch= or upload=")
        return self._store().withdraw(dataset, keys, batch, upload)

    def stored_stats(
        self, dataset: str, keys: Path, columns: Iterable[Hashable] | None = None, *, by: Hashable | None = None
    ) -> pd.DataFrame:
        """As `stats`, of a stored data set. `by` must be one of the columns that its `upload` named for that."""
        return self._of_stored(dataset, keys, columns, by).stats()

    def stored_corr(self, dataset: str, keys: Path, columns: Iterable[Hashable] | None = None) -> pd.DataFrame:
        """As `corr`, of a stored data set. A coefficient that the set's bounds blur is NaN, with a warning."""
        return self._of_stored(dataset, keys, columns, None).corr()

    def stored_welch(
        self, dataset: str, keys: Path, columns: Iterable[Hashable] | None = None, *, by: Hashable
    ) -> pd.DataFrame:
        """As `welch`, of a stored data set in which `by` has two levels."""
        return self._of_stored(dataset, keys, columns, by).welch()

    def stored_score(self, dataset: str, keys: Path, model: ModelLike) -> pd.Series:
        """As `score`, of a stored data set that allows it, numbered from 0 in the order of upload."""
        raw = self._store().stored_score(dataset, keys, as_model(model).to_json())
        return pd.Series(from_bytes(raw), name="probability")

    def datasets(self) -> list[dict[str, Any]]:
        """What the server knows of each data set. A damaged one has only a "name" and an "error"."""
        listing = json.loads(self._store().datasets())
        return [*listing["datasets"], *listing["damaged"]]

    def delete_dataset(self, name: str) -> None:
        """Deletes a data set for good."""
        self._store().delete_dataset(name)

    def models(self) -> list[str]:
        """The names of the server's models."""
        return self._store().models()

    def model(self, name: str) -> Model:
        """The server's model of this name."""
        return Model(**json.loads(self._store().model(name)))

    def put_model(self, name: str, model: ModelLike | CompiledModel) -> None:
        """Has the server keep a model, in the clear, in place of any other of this name and kind.

        A `CompiledModel` never leaves the server. Any other is handed to those who score with it.
        """
        if isinstance(model, CompiledModel):
            model._native.put(self._store(), name)
        else:
            self._store().put_model(name, as_model(model).to_json())

    def delete_model(self, name: str) -> None:
        """Deletes a model."""
        self._store().delete_model(name)


def _all_features(
    frame: pd.DataFrame, label: Hashable | None, ignored: list[Hashable], categories: list[Hashable]
) -> Table:
    """The label, and every numeric or categorical column that is not ignored."""
    if label is None:
        raise TypeError("train needs a label, or a formula with an outcome")
    dtypes = {found: dtype for found, dtype in frame.dtypes.items() if found not in [label, *ignored]}
    features = choose_columns(frame, [found for found in dtypes if is_real(dtypes[found]) or found in categories])
    unused = [found for found in dtypes if found not in features]
    _arrays.warn_left_out(unused, "not numeric", "convert with pandas.to_numeric, or name in categorical= or ignore=")
    return _groups.typed_table(frame, features, categories, [Grouping.of(frame, label)])


def _formula_features(
    frame: pd.DataFrame, label: Hashable | None, formula: str, categories: list[Hashable]
) -> tuple[Hashable, Table, list[Hashable]]:
    """The label, the columns that it and the formula need, and those of them that are declared categorical."""
    outcome, names = _native.Session.model_formula(formula)
    labels = labels_named(frame, names)
    if label is None:
        if outcome is None:
            raise ValueError("the formula has no outcome; write one before a ~, or give the label")
        label = labels_named(frame, [outcome])[0]
    features = [found for found in labels if found != label]
    declared = [found for found in features if found in categories or _arrays.column(frame, found).dtype == "category"]
    # A condition is no column.
    classes = [Grouping.of(frame, label)] if label in frame.columns or label in labels else []
    return label, _groups.typed_table(frame, features, features, classes), declared


def _ranges(bounds: Mapping[Hashable, tuple[float, float]]) -> list[tuple[str, float, float]]:
    return [(str(label), low, high) for label, (low, high) in bounds.items()]


def _names(labels: Iterable[Hashable]) -> list[str]:
    return [name_of(label) for label in listed(labels)]


def _outcome(
    label: Hashable, positive: Hashable | None, ignore: Iterable[Hashable]
) -> tuple[str, str | None, list[str]]:
    return name_of(label), None if positive is None else str(positive), _names(ignore)


def _warn_skipped(skipped: Sequence[Mapping[str, str]]) -> None:
    if reasons := [f"{column['name']!r}: {column['reason']}" for column in skipped]:
        warn(f"left out column {_arrays.first_few(reasons, 5, '; ')}")


_embedded = Client()
stats = _embedded.stats
corr = _embedded.corr
welch = _embedded.welch
train = _embedded.train
gwas = _embedded.gwas
score = _embedded.score
predict = _embedded.predict
evaluate = _embedded.evaluate
filter_image = _embedded.filter_image
match_images = _embedded.match_images
