"""Adds up JUnit reports. Usage: tally.py REPORTS STAGE=EXIT_STATUS...

A stage's reports are in REPORTS/STAGE. One that failed though none of its tests did, as in a build
or a linter, counts as one failure.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def main(reports: str, *stages: str) -> int:
    total: Counter[str] = Counter()
    for stage in stages:
        name, status = stage.split("=")
        counts = Counter(
            outcome(case)
            for report in Path(reports, name).glob("*.xml")
            for case in ElementTree.parse(report).iter("testcase")
        )
        if int(status):
            print(f"make {name} failed")
            counts["failed"] = max(counts["failed"], 1)
        total += counts
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return total["failed"] > 0 or total["passed"] == 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
