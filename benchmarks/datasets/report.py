"""Write the figures into docs/speed.md."""

from benchmarks.transfers.report import judged, rewrite_page, table

OURS, TTL, DISK = "autopatch", "autopatch with a TTL", "a local disk"
_EPOCHS = ("First", "Second")


def cell(epoch):
    return f"{epoch.rate:,.0f} / {epoch.cpu:.2f} / {epoch.others_cpu:.2f} / {epoch.memory:.0f}"


def _targets(results, requests):
    files, many = results["files"], results["ten times the files"]
    found = [
        (f"{name} epoch, times as fast as {peer}", files[OURS][at].rate / files[peer][at].rate, "≥", bound)
        for peer, bound in (("s3torchconnector", 4), ("boto3 with threads", 1.3))
        for at, name in enumerate(_EPOCHS)
    ]
    slowest = max(files[name][at].rate / many[name][at].rate for name in (OURS, TTL) for at in (0, 1))
    growth = max(many[name][at].memory - files[name][at].memory for name in (OURS, TTL) for at in (0, 1))
    found += [
        ("Second epoch with a TTL, times as fast as a local disk", files[TTL][1].rate / files[DISK][1].rate, "≥", 0.5),
        ("Its requests for each file", requests, "≤", 0),
        ("The same at ten times the files, times as fast as a disk", many[TTL][1].rate / many[DISK][1].rate, "≥", 0.5),
        ("Time for each file at ten times the files, in the worst of our four epochs", slowest, "≤", 1.2),
        ("MiB more in a worker then", growth, "≤", 8),
    ]
    for name in (name for name in results if name.startswith("copytree")):
        ratio = results[name][OURS][0].rate / results[name]["s3fs"][0].rate
        found.append((f"`{name.replace(' ', '` ')}, times as fast as s3fs", ratio, "≥", 1))
    return found


def write(results, requests, rounds):
    """True if every target is met."""
    measured, are_met = judged(_targets(results, requests))
    rows = [(race, name, *map(cell, epochs), "")[:4] for race in results for name, epochs in results[race].items()]
    legend = (
        "Files a second / milliseconds of the client's CPU for each file / the same for the server, the link and the"
        f" kernel / MiB that a worker grows by, as medians of {rounds} runs:"
    )
    rewrite_page("data sets", [measured, legend, table(["Data", "Client", "First epoch", "Second epoch"], rows)])
    return are_met
