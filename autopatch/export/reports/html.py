"""The report as one page that needs no other file and runs no script."""

from html import escape
from urllib.parse import quote

from autopatch.export.checks.results import CheckedExport, Result
from autopatch.export.reports import text

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>onnx-check</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; --tone: #c98500 }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
article { border-left: 4px solid var(--tone); background: #8881; margin: 1rem 0; padding: .5rem 1rem }
h3, article p, pre { margin: .3rem 0 }
pre { white-space: pre-wrap }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .2rem .6rem; border-bottom: 1px solid #8884 }
td:first-child { color: var(--tone); white-space: nowrap }
summary { cursor: pointer }
.passed { --tone: #23913f } .mismatch { --tone: #dc3030 } .skipped { --tone: #808080 }
</style>
<h1>onnx-check</h1>
"""


def render(exports: list[CheckedExport]) -> str:
    return _HEAD + "".join(_section(*export) for export in exports) + "</html>\n"


def _section(title: str, results: list[Result]) -> str:
    faults = [_fault(each) for each in results if each.is_fault]
    return (
        f"<section><h2>{escape(title)}</h2><p>{escape(text.summary(results))}</p>\n{''.join(faults)}"
        f"<details><summary>All {len(results)} checks</summary><table>"
        "<tr><th>Result<th>Operator<th>Module<th>Note</tr>\n"
        f"{''.join(map(_row, results))}</table></details></section>\n"
    )


def _fault(result: Result) -> str:
    source = "".join(f"<p><code>{escape(str(line))}</code></p>" for line in result.place.lines)
    script = result.reproducer
    link = f'<p>To see it again, run <a href="{quote(script)}">{escape(script)}</a></p>' if script else ""
    return (
        f'<article class="{result.status.name.lower()}"><h3>{escape(text.heading(result))}</h3>'
        f"{source}<pre>{escape(result.detail)}</pre>{link}</article>\n"
    )


def _row(result: Result) -> str:
    cells = (result.status.value, result.place.operator, result.place.module, result.detail.partition("\n")[0])
    return f'<tr class="{result.status.name.lower()}">{"".join(f"<td>{escape(cell)}" for cell in cells)}</tr>\n'
