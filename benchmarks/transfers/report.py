"""Write the figures, and their chart, into docs/speed.md."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "speed.md"
OURS = "autopatch"
CHARTED = {"load": "torch.load", "safetensors": "load_file", "from_pretrained": "from_pretrained", "save": "torch.save"}


def _targets(results, counts, size):
    """Each with what was measured, and the least or the most that it may be."""

    def ours(race):
        return results[race, "slow"][OURS]

    def best(race, field="wall"):
        return min(getattr(cost, field) for name, cost in results[race, "slow"].items() if name != OURS)

    def stall(where):
        race = f"stall, later save to a {where}"
        return best(race) / ours(race).wall

    return [
        ("Cold `torch.load`, times as fast as the fastest peer", best("load") / ours("load").wall, "≥", 1.7),
        ("Its memory, times the checkpoint's size", ours("load").memory * 2**20 / size, "≤", 1.15),
        ("Cold safetensors `load_file`, times as fast", best("safetensors") / ours("safetensors").wall, "≥", 1.6),
        (
            "Cold sharded `from_pretrained`, times as fast",
            best("from_pretrained") / ours("from_pretrained").wall,
            "≥",
            1.5,
        ),
        ("`torch.save`, times as fast", best("save") / ours("save").wall, "≥", 1.0),
        ("Its extra memory in MiB", ours("save").memory, "≤", 272),
        (
            "Second load on a node, times as fast as the fastest cold peer",
            best("load") / ours("second load").wall,
            "≥",
            5,
        ),
        ("Bytes that four ranks fetch, times the checkpoint's size", counts["ranks"], "≤", 1.05),
        ("MiB fetched beyond one tensor or slice", counts["beyond"], "≤", 16),
        ("Requests for each 4 KB file", counts["requests"], "≤", 1),
        (
            "4 KB files for each second of CPU, times s3fs's",
            best("small files", "cpu") / ours("small files").cpu,
            "≥",
            2,
        ),
        ("`async-save`'s stall to a disk, times that of `torch.save`", stall("disk"), "≤", 0.25),
        ("The same through the slow link", stall("bucket"), "≤", 0.1),
    ]


def _is_met(value, sign, bound):
    return value >= bound if sign == "≥" else value <= bound


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def _cell(cost):
    return f"{cost.wall:.2f} / {cost.cpu:.2f} / {cost.memory:,.0f}" if cost else ""


def judged(targets):
    """The table of what was measured, and whether every target is met. The terminal gets the targets too."""
    verdicts = [
        (name, f"{value:.2f}", f"{sign} {bound}", "met" if _is_met(value, sign, bound) else "**missed**")
        for name, value, sign, bound in targets
    ]
    print(table(["Through the slow link", "Measured", "Target", ""], verdicts))
    measured = table(["Through the slow link", "Measured"], [row[:2] for row in verdicts])
    return measured, all(row[3] == "met" for row in verdicts)


def rewrite_page(section, parts):
    start, end = f"<!-- figures for {section} -->", "<!-- end of figures -->"
    figures = "\n\n".join([start, *parts, end])
    PAGE.write_text(re.sub(f"{start}.*?{end}", lambda _: figures, PAGE.read_text(), flags=re.DOTALL))


def write(results, counts, large, rounds, size):
    """True if every target is met."""
    measured, are_met = judged(_targets(results, counts, size))
    costs = [
        (race, client, _cell(cost), _cell(results.get((race, "direct"), {}).get(client)))
        for (race, link), clients in results.items()
        for client, cost in clients.items()
        if link == "slow"
    ]
    costs += [(f"{race}, 5 GiB, one run", OURS, _cell(cost), "") for race, cost in large.items()]
    parts = [
        measured,
        "![Seconds for each client and operation](speed.svg)",
        f"Seconds / seconds of the client's CPU / MiB of extra resident memory, as medians of {rounds} runs:",
        table(["Operation", "Client", "Slow link", "Direct"], costs),
    ]
    rewrite_page("transfers", parts)
    _draw(results)
    return are_met


def _draw(results):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 5), layout="constrained")
    heights = [len(results[race, "slow"]) for race in CHARTED]
    for axes, (race, title) in zip(
        figure.subplots(len(CHARTED), sharex=True, height_ratios=heights), CHARTED.items(), strict=True
    ):
        names = sorted(results[race, "slow"], key=lambda name: -results[race, "slow"][name].wall)
        colours = ["#1f6feb" if name == OURS else "#b1b8c0" for name in names]
        bars = axes.barh(names, [results[race, "slow"][name].wall for name in names], color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(x=0.1)
    axes.set_xlabel("Seconds for 512 MiB through the slow link; shorter is better")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
