"""The analyst's side of a study across sites."""

import json
import os
import pathlib
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import pandas as pd
import tomllib

from . import _native, answers
from ._arrays import Path, listed, warn
from ._exports import Export, Fields, as_export, as_plan, as_rows, to_json
from ._party import Identity, Party, Progress, connect, party, say

# A wait of fewer seconds is not worth a line.
_QUIET = 2.0


class _Waiting:
    """Says whom a request waits for, and for what, once that has lasted a while."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.step, self.since, self.said = progress, "", time.monotonic(), {""}

    def __call__(self, event: str, text: str, parties: list[str]) -> None:
        line = ""
        if event == "offline":
            line = f"{text}; trying again"
        elif event != "waiting" or text != self.step:
            self.step, self.since = text, time.monotonic()
        elif time.monotonic() - self.since >= _QUIET:
            line = f"waiting for {', '.join(parties) or 'the server'} to {text}"
        if line not in self.said:
            self.said.add(line)
            say(self.progress, line)


class Study:
    """Puts questions to the sites of the study whose file is `path`, as its analyst, through `server`.

    Only totals over all the sites are decrypted, and small counts not even those. `Study.rehearse` runs all the
    parties in this process instead.

    A call waits for every site, for at most `timeout` seconds at any one step, and Ctrl-C ends it. `progress` says
    whom it waits for: on stderr, not at all if False, or to a function. `token` and `ca_file` are as for a `Client`.

    Each analysis takes `where`, a condition such as 'age >= 55 and sex == "F"'. Its notes are issued as warnings.
    """

    # The analyst's identity and the server, unless it is a rehearsal.
    _reach: tuple[Party, _native.Server] | None = None

    def __init__(
        self,
        path: Path,
        identity: Path,
        server: str,
        *,
        token: str | None = None,
        ca_file: Path | None = None,
        timeout: float = 3600,
        progress: Progress = True,
    ) -> None:
        self._terms, self._progress = _native.Study.read(path), progress
        self._reach = party(identity), connect(server, token, ca_file)
        self._asked = _native.Asked(self._terms, *self._reach, timeout)

    @staticmethod
    def draft(export: Export, name: str) -> dict[str, Any]:
        """A plan to edit, for a table like those that the sites will export.

        Its ranges are far wider than the values. A warning names each column that is left out, and each rare level.
        """
        text, warnings = _native.draft(name, as_export(export, "the frame"))
        for warning in warnings:
            warn(warning)
        return tomllib.loads(text)

    @classmethod
    def create(
        cls,
        path: Path,
        identity: Path,
        server: str,
        *,
        plan: Fields,
        sites: Iterable[Identity | Path],
        token: str | None = None,
        ca_file: Path | None = None,
        timeout: float = 3600,
        progress: Progress = True,
    ) -> Self:
        """Signs `plan`, a dict or a TOML file, and writes the study file `path` for the sites. It never replaces a file.

        `sites` has each site's identity.pub. Compare the `fingerprint` with them by another way than the file goes.
        """
        if os.path.lexists(path):
            raise FileExistsError(f"{path} exists, and may be a study that sites are answering; choose another name")
        members = [site.public if isinstance(site, Identity) else site for site in _several(sites, "sites")]
        terms = _native.Study(as_plan(plan), members, party(identity))
        # No file is left if the server refuses the study.
        _native.Asked(terms, party(identity), connect(server, token, ca_file), timeout)
        with pathlib.Path(path).open("x", encoding="utf-8") as file:
            file.write(terms.text())
        return cls(path, identity, server, token=token, ca_file=ca_file, timeout=timeout, progress=progress)

    @classmethod
    def rehearse(
        cls,
        plan: Fields,
        exports: Iterable[Export],
        *,
        mappings: Iterable[Fields | None] | None = None,
        progress: Progress = True,
    ) -> Self:
        """The whole protocol in this process, with a site for each DataFrame or file. It protects nothing.

        `plan` is a dict or a TOML file. `mappings` has one mapping, or None, for each export, as for a `Site`.
        """
        checked, tables = as_plan(plan), _several(exports, "exports")
        local = [None] * len(tables) if mappings is None else _several(mappings, "mappings")
        if len(local) != len(tables):
            raise ValueError(f"there are {len(tables)} exports and {len(local)} mappings; give one, or None, for each")
        rows = [as_rows(table, f"the frame of site {at + 1}", checked, local[at]) for at, table in enumerate(tables)]
        study = cls.__new__(cls)
        study._asked = _native.Asked.rehearsal(checked, rows)
        study._terms, study._progress = study._asked.study(), progress
        return study

    @property
    def fingerprint(self) -> str:
        """The hash of the study file. Parties who have the same one have the same study."""
        return self._terms.fingerprint()

    @property
    def sites(self) -> list[str]:
        """Their names."""
        return self._terms.sites()

    @property
    def plan(self) -> dict[str, Any]:
        """A copy of the plan."""
        return dict(json.loads(self._terms.plan().json()))

    @property
    def consent(self) -> str:
        """What each site's data manager reads before answering."""
        return self._terms.consent()

    def absent(self, timeout: float = 10) -> list[str]:
        """The sites that do not answer a call within `timeout` seconds. It ends any request that is under way."""
        if self._reach is None:
            return []
        return _native.Asked(self._terms, *self._reach, timeout).absent(_Waiting(self._progress))

    def _ask(self, analysis: str, **fields: object) -> _native.Answer:
        return self._asked.ask(to_json({"analysis": analysis, **fields}), _Waiting(self._progress))

    def describe(
        self, columns: Iterable[str] | None = None, *, by: str | None = None, where: str | None = None
    ) -> answers.Description:
        """Table 1, of `columns` or of every variable. With `by`, also of each level of that category, with tests."""
        names = listed(columns)
        if columns is not None and not names:
            raise ValueError("columns is empty; name some variables, or leave it out for all")
        return answers.Description(self._ask("describe", columns=names, by=by, where=where))

    def crosstab(self, row: str, column: str, *, where: str | None = None) -> answers.CrossTable:
        """The counts of two categories against each other, with Pearson's test."""
        return answers.CrossTable(self._ask("crosstab", row=row, column=column, where=where))

    def glm(
        self, formula: str, family: Literal["gaussian", "binomial", "poisson"], *, where: str | None = None
    ) -> answers.Regression:
        """A regression on the complete rows. `formula` is as in R: "falls ~ arm * sex + offset(log(days))"."""
        return answers.Regression(self._ask("glm", formula=formula, family=family, where=where))

    def km(self, *, time: str, event: str, by: str | None = None, where: str | None = None) -> answers.Survival:
        """Kaplan-Meier curves, with the log-rank test. `event` holds where the event was seen, as in "status == 1"."""
        return answers.Survival(self._ask("km", time=time, event=event, by=by, where=where))

    def cox(self, terms: str, *, time: str, event: str, where: str | None = None) -> answers.Hazards:
        """A Cox model of `terms` such as "age + sex", stratified by site, with Efron's ties."""
        return answers.Hazards(self._ask("cox", terms=terms, time=time, event=event, where=where))

    def report(self) -> answers.Report:
        """Runs the analyses that the plan lists under "report".

        One that the pooled rows cannot answer gives a warning, and a section that says why. Any other error ends it.
        """
        analyses = [question["analysis"] for question in self.plan.get("report", [])]
        return answers.Report(analyses, *self._asked.report(_Waiting(self._progress)))

    def __repr__(self) -> str:
        return f"<Study {self.plan['name']!r} of {len(self.sites)} sites, fingerprint {self.fingerprint}>"


def _several(items: Iterable[Any], what: str) -> list[Any]:
    """Text, a dict and a frame can be iterated too, but give letters and keys."""
    if isinstance(items, str | os.PathLike | Mapping | pd.DataFrame):
        raise TypeError(f"{what} is a {type(items).__name__}; give a list, with one for each site")
    return list(items)
