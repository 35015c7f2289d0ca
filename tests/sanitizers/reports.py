"""Fails the test during which any process made a sanitizer's report.

Exit statuses would miss some: tests kill daemons and clients, and expect commands to fail.
"""

import os
import re

import pytest

# A refused allocation is only a warning, and has no such line.
_FINDING = re.compile(r"^SUMMARY: |runtime error: |Sanitizer: CHECK failed", re.MULTILINE)


def _fail_on_findings(folder):
    findings = []
    for path in sorted(folder.iterdir()):
        if _FINDING.search(text := path.read_text(errors="replace")):
            findings.append(text)
            path.unlink()
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            patch.setenv(name, f"{os.environ.get(name, '')}:log_path={folder}/report")
        yield folder
    # The shared daemons have exited, and listed their leaks.
    _fail_on_findings(folder)


@pytest.fixture(autouse=True)
def _no_findings(sanitizer_reports):
    yield
    _fail_on_findings(sanitizer_reports)
