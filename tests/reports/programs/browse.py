"""browse.py RTL FILE... [--to FILE...]: clicks through the page of these traces, and compares it with --json.

Prints the ids of its sections.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
rtl, *arguments = sys.argv[1:]
files = arguments[arguments.index("--to") + 1 :][:1] if "--to" in arguments else arguments


def report(*words):
    return json.loads(subprocess.run([rtl, *words, "--json"], check=True, capture_output=True).stdout)


def is_about(text, ns):
    number, _, unit = text.partition(" ")
    return abs(float(number) * UNITS[unit or "ns"] - ns) <= ns / 150


def number(text):
    return int(text.replace(",", ""))


def rows(page, table, with_hidden=False):
    """The visible rows of a table, as dictionaries. The name, which is first, is under the key 0."""
    read = (
        "(t, all) => [...t.rows].filter(r => all || !r.hidden).map(r => [...r.cells].map(c => c.textContent))"
    )
    header, *body = page.locator(table).first.evaluate(read, with_hidden)
    return [dict(zip([0, *header[1:]], row)) for row in body]


def kernel_counts(page):
    return sorted(number(row["Count"]) for row in rows(page, "#kernels table"))


def check_regions(page, regions):
    shown = [row for row in rows(page, "#regions table", with_hidden=True) if row["Count"]]
    assert len(shown) == len(regions["regions"]) > 0
    for row, region in zip(shown, regions["regions"]):
        assert (row[0], number(row["Count"])) == (region["name"], region["count"]), row
        assert is_about(row["GPU"], region["gpu_ns"]), row
    compute = page.locator("#time .legend strong").first.text_content()
    assert is_about(compute, regions["breakdown"]["compute_ns"]), compute


def check_kernels(page):
    kernels = report("kernels", *files)["kernels"]
    for row, kernel in zip(rows(page, "#kernels table"), kernels, strict=True):
        assert kernel["signature"] in row[0] and number(row["Count"]) == kernel["count"], row
        assert is_about(row["GPU time"], kernel["gpu_ns"]) and is_about(row["p99"], kernel["p99_ns"]), row
    for is_descending in (True, False):
        page.click("#kernels th >> text=Count")
        counts = [number(row["Count"]) for row in rows(page, "#kernels table")]
        assert counts == sorted(counts, reverse=is_descending)
    wanted = kernels[-1]["name"]
    page.fill("#search", wanted.upper())
    assert len(kernel_counts(page)) == sum(wanted.lower() in it["signature"].lower() for it in kernels)
    page.fill("#search", "no such kernel")
    assert page.is_visible("#no-kernels")
    page.fill("#search", "")


def check_choosing(page, regions):
    """A chosen region shows the kernels that its selector selects."""
    everything = kernel_counts(page)
    for at, region in enumerate(regions["regions"][:8]):
        if len(region["path"]) > 3:
            continue
        page.locator("#regions table button").nth(at).click()
        flag = shlex.split(page.text_content("#selector"))
        # By default an open range also selects what other threads launch meanwhile, in their own ranges.
        flag += [] if region["cross_thread_kernels"] else ["--region-scope", "thread"]
        selected = sorted(kernel["count"] for kernel in report("summary", *files, *flag)["kernels"])
        assert kernel_counts(page) == selected and sum(selected) == region["kernels"], (flag, selected)
        inside = [it for it in regions["slow"] if it["path"][: len(region["path"])] == region["path"]]
        assert page.locator("details.slow:visible").count() <= len(inside)
        page.keyboard.press("Escape")
        assert kernel_counts(page) == everything and not page.is_visible("#choice")
    page.focus("#regions .icicle button")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.locator("#regions tr.chosen").count() == 1
    page.click("#copy")
    page.click("#choice >> text=Show all")


def check_slow(page, regions):
    for at in range(page.locator("details.slow").count()):
        entry, slow = page.locator(f"#slow-{at + 1}"), regions["slow"][at]
        entry.evaluate("it => it.open = false")
        link = page.locator(f".plot a[href='#slow-{at + 1}']")
        if not link.is_visible():  # Only a few charts show until a region is chosen.
            row = [it["path"] for it in regions["regions"]].index(slow["path"])
            page.locator("#regions table button").nth(row).click()
        link.press("Enter")
        assert slow["selector"] in entry.locator("summary").text_content()
        assert all(cause["name"] in entry.locator("summary").text_content() for cause in slow["causes"][:1])
        assert entry.locator(".timeline:visible").count() == 2
        page.keyboard.press("Escape")


def check_ranks(page):
    waited = report("regions", *files, "--by", "rank")["waiting"]["matrix"]["waited_ns"]
    titles = page.locator(".heat td").evaluate_all("cells => cells.map(it => it.title)")
    for title, ns in zip(titles, (ns for rank in waited for ns in rank), strict=True):
        assert is_about(title.rpartition(": ")[2], ns), title


def check_difference(page):
    changes = {"/".join(it["path"]): it["change"]["gpu_time"] for it in report("diff", *arguments)["regions"]}
    shown = rows(page, "#difference table")
    assert shown
    for row in shown:
        assert is_about(row["Before"], changes[row[0]]["before"]), row
        assert is_about(row["After"], changes[row[0]]["after"]), row


def check_stacks(page):
    tree = report("profile", *files)["tree"]
    names = page.locator("#stacks .icicle").first.locator("button").all_text_contents()
    assert names[1:] == [node["name"] for node in tree if node["time_ns"] > 0]
    page.locator("#stacks .node.frame > button").last.click()
    assert page.locator("#stacks .node.frame.zoomed").count() > 0
    page.locator("#stacks .icicle button").first.click()


def check_roofline(page):
    counted = [it for it in report("kernels", *files)["kernels"] if it["intensity"] and it["flops_per_s"]]
    assert page.locator("#roofline .plot a").count() == len(counted) > 0
    assert counted[0]["verdict"] in page.text_content("#counted-1")


def check_looks(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


subprocess.run([rtl, "report", *arguments], check=True)
address, complaints = Path("report.html").resolve().as_uri(), []
with sync_playwright() as playwright:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
    page.set_default_timeout(100_000)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: request.url == address or complaints.append(request.url))
    page.goto(address)
    sections = page.locator("section").evaluate_all("all => all.map(it => it.id)")
    links = page.locator("a").evaluate_all("all => all.map(it => it.getAttribute('href'))")
    assert all(page.locator(link).count() == 1 for link in set(links)), links
    assert page.locator("img, script").count() == 1, "a name became markup"
    regions = report("regions", *files)
    check_regions(page, regions)
    check_kernels(page)
    check_choosing(page, regions)
    check_slow(page, regions)
    others = {
        "ranks": check_ranks,
        "difference": check_difference,
        "stacks": check_stacks,
        "roofline": check_roofline,
    }
    for section in others.keys() & sections:
        others[section](page)
    check_looks(page)
    assert not complaints, complaints
    print(json.dumps({"sections": sections, "findings": page.inner_text("#findings ol")}))
