"""Fail if a JUnit report holds a skipped test whose reason is not in expected-skips.txt."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def main(report: str) -> int:
    lines = Path(__file__).with_name("expected-skips.txt").read_text().splitlines()
    expected = [line for line in lines if line and not line.startswith("#")]
    status = 0
    for case in ElementTree.parse(report).iter("testcase"):
        for skip in case.iter("skipped"):
            reason = skip.text or skip.get("message", "")  # a skipped module has its reason in the text alone
            if skip.get("type") != "pytest.xfail" and not any(re.search(each, reason) for each in expected):
                print(f"unexpected skip: {case.get('classname')}::{case.get('name')}: {reason}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
