"""Studies with real sites, through a server on loopback."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
import tacit
from conftest import PLAN, ROOT, TOKEN, Command

NAMES = ["North", "East", "South"]
LISTED = {"analysis": "crosstab", "row": "sex", "column": "died"}


@dataclass
class Parties:
    folder: Path
    server: str
    study: tacit.Study
    sites: list[tacit.Site]

    @contextmanager
    def serving(self, *approvals: Callable[[tacit.Request], Any]) -> Iterator[list[Future[None]]]:
        """As many sites serve as there are `approvals`."""
        with ThreadPoolExecutor(3) as threads:
            sites = self.sites[: len(approvals)]
            try:
                yield [
                    threads.submit(site.serve, self.server, approve=approve, progress=False)
                    for site, approve in zip(sites, approvals, strict=True)
                ]
            finally:
                for site in sites:
                    site.stop()


def yes(_: tacit.Request) -> bool:
    return True


@pytest.fixture
def parties(exports: list[pd.DataFrame], server: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Parties:
    monkeypatch.setenv("TACIT_TOKEN", TOKEN)
    analyst, *identities = (tacit.Identity.create(name, tmp_path / name) for name in ["Ada", *NAMES])
    file, plan = tmp_path / "study", PLAN | {"report": [LISTED]}
    study = tacit.Study.create(file, analyst, server, plan=plan, sites=identities, timeout=120)
    return Parties(tmp_path, server, study, [tacit.Site(file, *own) for own in zip(exports, identities, strict=True)])


def test_sites_answer_what_they_approve(parties: Parties, exports: list[pd.DataFrame], command: Command) -> None:
    study, asked = parties.study, []

    def only_listed(request: tacit.Request) -> bool:
        asked.append(request)
        return request.listed

    with parties.serving(only_listed, yes, yes) as served:
        table = study.crosstab("sex", "died")
        with pytest.raises(PermissionError, match="North refused"):
            study.describe("age")
        assert study.absent(60) == []
        # The command shares the files and the protocol.
        own = ["--study", parties.folder / "study", "--identity", parties.folder / "Ada", "--server", parties.server]
        assert command("study", "crosstab", "sex", "died", *own)["counts"] == table.fields["counts"]
    assert [future.result() for future in served] == [None] * 3

    pooled = pd.concat(exports, ignore_index=True)
    assert table.counts.to_numpy(int).tolist() == pd.crosstab(pooled["sex"], pooled["died"]).to_numpy().tolist()
    assert (asked[0].fields, asked[0].text, asked[1].listed) == (LISTED, table.question, False)
    north = parties.sites[0]
    assert study.sites == NAMES and north.consent == study.consent and study.fingerprint in north.consent
    assert north.log.read_text().count("answered;") == 2
    with pytest.raises(ValueError, match="differs from the export"):
        tacit.Site(parties.folder / "study", exports[0].iloc[1:], parties.folder / "North")


@pytest.mark.parametrize("approve, kind", [(lambda _: "no", TypeError), (lambda _: 1 / 0, ZeroDivisionError)])
def test_an_approval_that_fails_releases_nothing(parties: Parties, approve: Any, kind: type[Exception]) -> None:
    with parties.serving(approve, yes, yes) as served:
        with pytest.raises(PermissionError, match="North refused"):
            parties.study.describe("age")
        assert isinstance(served[0].exception(60), kind)
    assert not any("releases" in site.log.read_text() for site in parties.sites)


def test_a_site_must_say_what_it_approves(parties: Parties) -> None:
    for arguments in [{}, {"approve": True}, {"approve": None}]:
        with pytest.raises(TypeError, match="approve"):
            parties.sites[0].serve(parties.server, **arguments)


def test_a_wait_names_the_site_and_ctrl_c_ends_it(parties: Parties) -> None:
    def interrupt(line: str) -> None:
        if line.startswith("waiting for South to"):
            signal.raise_signal(signal.SIGINT)

    study = parties.study
    with parties.serving(yes, yes):
        study._progress = interrupt
        with pytest.raises(KeyboardInterrupt):
            study.describe("age")
        study._progress = False
        assert "South" in study.absent(1)
        with pytest.raises(TimeoutError, match="South"):
            tacit.Study(parties.folder / "study", parties.folder / "Ada", parties.server, timeout=1).describe("age")
    with parties.serving(yes, yes, yes):
        assert study.describe("age").rows["Overall"] == sum(site.rows for site in parties.sites)


def test_a_site_shows_its_consent_and_ends_on_ctrl_c(parties: Parties, exports: list[pd.DataFrame]) -> None:
    exports[0].to_csv(parties.folder / "north.csv", index=False)
    code = f"import tacit; tacit.Site('study', 'north.csv', 'North').serve({parties.server!r}, approve=lambda _: False)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=parties.folder, stderr=subprocess.PIPE, text=True) as site:
        try:
            assert site.stderr
            shown = ""
            while "starts as a site" not in shown and (line := site.stderr.readline()):
                shown += line
            site.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in site.communicate(timeout=60)[1] and parties.study.consent in shown
        finally:
            site.kill()


def test_nothing_is_replaced_and_each_party_needs_its_own_identity(
    parties: Parties, exports: list[pd.DataFrame]
) -> None:
    folder, server = parties.folder, parties.server
    terms = {"plan": PLAN, "sites": [folder / name / "identity.pub" for name in NAMES]}
    with pytest.raises(ValueError, match="taken"):
        tacit.Identity.create("Eve", folder / "Ada")
    with pytest.raises(FileExistsError):
        tacit.Study.create(folder / "study", folder / "Ada", server, **terms)
    with pytest.raises(PermissionError):
        tacit.Study.create(folder / "second", folder / "Ada", server, token="another-token-than-its", **terms)
    assert not (folder / "second").exists()
    with pytest.raises(ValueError, match="not this study's analyst"):
        tacit.Study(folder / "study", folder / "North", server)
    with pytest.raises(ValueError, match="no site of this study"):
        tacit.Site(folder / "study", exports[0], folder / "Ada")
    with pytest.raises(ValueError, match="timeout"):
        tacit.Study(folder / "study", folder / "Ada", server, timeout=float("nan"))


def test_the_example(server: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TACIT_TOKEN", TOKEN)
    subprocess.run([sys.executable, ROOT / "examples/four_hospitals.py", tmp_path, server], check=True, timeout=600)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "686" in page and "Hazard ratio" in page and page.count("<svg") >= 3
