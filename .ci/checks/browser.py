"""Uses the inspector in Chromium: by keyboard, with markup in every name, in light and dark, and at phone width."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from fleet import Fleet
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = os.environ.get("SCREENSHOTS")
PATIENCE_MS = 60_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

TASK = "Stop duplicate payment webhooks from sending a second receipt"
WEBHOOKS = "The provider repeats a webhook until we answer 200. A duplicate has the same event id."
ODD_SESSION = "a/b?c#d%2F&<i\"'"
SECRET = "password=hunter2hunter2"
MARKUP = "</pre></textarea>\"'><img src=x onerror=alert(1)><script>alert(2)</script>"

# The lowest contrast of any text with what is behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = (color) => {
    pen.fillStyle = color;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => {
    const color = getComputedStyle(e).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : color;
  };
  const ratios = [...document.body.querySelectorAll("*")].filter((e) => e.innerText).map((e) => light(getComputedStyle(e).color) / light(behind(e)));
  return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def fill_a_session():
    for name, title, content, more in [
        ("payments", "Payment webhooks", WEBHOOKS, {}),
        ("releases", "Release routine", "We deploy on Tuesdays. A migration ships one release before the code that needs it.", {"pinned": True}),
        ("mail", "Outgoing mail", "Sending is limited to 50 messages a second, and bounces go to the support inbox.", {}),
        ("refunds", "Refunds", "A refund goes back to the card of the original payment within five days.", {}),
        ("adr-1", "Receipts by post", "A receipt is printed and posted.", {}),
        ("adr-2", "No paper", "Nothing is printed any more.", {"supersedes": ["adr-1"]}),
        ("freeze", "Webhook freeze", "Leave the payment webhooks alone during the audit.", {"expires": "2020-01-01"}),
        ("legacy", "Old gateway", "The old gateway sent duplicate payment webhooks.", {"tags": ["archive"]}),
        ("sso", "Single sign-on", "Authentication error", {}),
    ]:
        fleet.publish("knowledge", "shop", id=name, title=title, content=content, **more)
    for name, subject, output in [
        ("t-1", "Speed up the catalogue page", "Added an index on products(category, rank), which ended error E0502."),
        ("t-2", "Email a receipt after each payment", "The payment webhook now sends a receipt, with mail.SendReceipt."),
        ("t-3", "Add a table for handled events", "Migration 0042 adds handled_events(event_id primary key)."),
    ]:
        fleet.brief("shop", id=name, subject=subject)
        fleet.publish("result", "shop", task_id=name, output=output)
    fleet.brief("shop", id="t-4", subject=TASK, depends_on=["t-3"], auto_search={"exclude_tags": ["archive"]})


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(120):
        page.keyboard.press("Tab")
        if target.evaluate("e => e === document.activeElement"):
            assert target.evaluate("e => getComputedStyle(e).outlineStyle") != "none", "the focus does not show"
            return
    raise AssertionError(f"the keyboard does not reach {target}")


def follow(page, name):
    tab_to(page, page.get_by_role("link", name=name).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def submit(page, label, text):
    tab_to(page, page.get_by_label(label, exact=True))
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.insert_text(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def check_looks(page, name):
    for width, height in [(390, 844), (1200, 760)]:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} scrolls sideways at {width}"
        backgrounds = set()
        for scheme in ["dark", "light"]:
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5, f"{name} has faint text in {scheme}"
            if SCREENSHOTS:
                page.screenshot(path=Path(SCREENSHOTS, f"{name}-{scheme}-{width}.png"), full_page=True)
        assert len(backgrounds) == 2, f"{name} has no dark scheme"


def visit(page, path):
    page.goto(fleet.url + path)


def row(page, card, text):
    return page.locator(f"#{card} li", has_text=text).first


def copied(page, card):
    page.locator(card).get_by_role("button", name="Copy").first.click()
    expect(page.locator(card)).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def sign_in(page):
    visit(page, "/login")
    check_looks(page, "login")
    page.get_by_label("Token").fill(fleet.token)
    page.keyboard.press("Enter")
    expect(page.locator("#health")).to_contain_text("Nothing is wrong")
    assert page.evaluate("document.cookie") == "", "a script can read the pass"


def run_the_first_command(page):
    program, *words = shlex.split(page.locator("#tasks code").inner_text())
    subprocess.run([Path(os.environ["BIN"], program), *words], check=True, stdout=subprocess.DEVNULL)
    expect(page.locator("#tasks a", has_text="Fix the login page")).to_be_visible()


def find_by_id_and_words(page):
    submit(page, "Find", "shop ")
    follow(page, "shop")
    expect(row(page, "documents", "Release routine")).to_contain_text("pinned")
    expect(row(page, "documents", "Receipts by post")).to_contain_text("superseded")
    expect(row(page, "documents", "Webhook freeze")).to_contain_text("expired")
    submit(page, "Find", "payment")
    expect(page.locator("#matches")).to_contain_text("Refunds")
    check_looks(page, "find")
    submit(page, "Find", "t-4")
    follow(page, "its brief")
    expect(page.get_by_role("heading", level=1)).to_have_text(TASK)


def ask_why_and_why_not(page):
    hit = row(page, "hits", "Payment webhooks")
    expect(hit.locator("mark", has_text="duplicate")).to_be_visible()
    expect(page.locator("#pinned")).to_contain_text("Release routine")
    expect(page.locator("#budget")).to_contain_text(re.compile("of 4,000 tokens.*min_score 30%", re.DOTALL))
    assert WEBHOOKS in copied(page, "#context")
    fleet.publish("knowledge", "shop", id="later", title="Duplicate webhooks", content="Each payment needs one receipt.")
    submit(page, "Document to ask about", "refunds")
    expect(page.locator("#why")).to_contain_text("Scores below min_score")
    check_looks(page, "brief")
    hit.locator("summary").click()
    expect(hit.locator("table")).to_contain_text("meaning")
    expect(page.locator("#misses header")).to_contain_text("replayed")
    expect(page.locator("#doubt")).to_have_count(0)
    # What happens to the documents afterwards changes no answer.
    fleet.publish("forget", "shop", id="adr-2")
    fleet.publish("knowledge", "shop", id="freeze", title="Webhook freeze", content="The audit is over.")
    for asked, reason in [("old gateway", "Filtered out by exclude_tags"), ("adr-1", "Superseded"), ("freeze", "Had expired"), ("later", "Stored later")]:
        page.get_by_label("Document to ask about").fill(asked)
        page.keyboard.press("Enter")
        expect(page.locator("#why li").first).to_contain_text(reason)


def keep_a_try(page):
    follow(page, "Try other settings")
    expect(page.locator("#hits")).not_to_contain_text("Refunds")
    page.get_by_label("Max results").fill("20")
    submit(page, "Min score, %", "0")
    expect(row(page, "hits", "Refunds")).to_contain_text("new")
    assert copied(page, "#keep") == '{"auto_search":{"enabled":true,"max_results":20,"min_score":0,"exclude_tags":["archive"]}}'
    expect(page.locator("#keep-flags")).to_have_text("--min-score 0 --max-results 20 --exclude-tags archive")
    check_looks(page, "try")
    page.locator("#hits").get_by_role("link", name="Refunds").click()
    expect(page.locator("#text")).to_contain_text("five days")
    page.go_back()
    expect(page.get_by_label("Min score")).to_have_value("0")

    visit(page, "/try?session=shop&subject=Login+fails")
    expect(row(page, "hits", "Single sign-on")).to_contain_text("near it in meaning")
    visit(page, "/try?session=shop&subject=Look+at+E0502&min_score=1")
    expect(row(page, "hits", "catalogue")).to_contain_text(re.compile("e0502.*exact term", re.DOTALL))
    visit(page, "/try?session=shop&subject=Payment+webhooks&token_budget=10&why=payments")
    expect(page.locator("#why")).to_contain_text("No room left in token_budget")


def read_a_past_brief(page):
    fleet.publish("knowledge", "shop", id="payments", title="Payment webhooks", content="The provider now sends a webhook once.")
    visit(page, "/brief?session=shop&task=t-4")
    expect(row(page, "hits", "Payment webhooks")).to_contain_text("changed since")
    expect(row(page, "hits", "Payment webhooks").locator("mark", has_text="duplicate")).to_be_visible()
    follow(page, "Payment webhooks")
    expect(page.locator("#version")).to_contain_text("has changed since")
    expect(page.locator("#text")).to_contain_text(WEBHOOKS)
    expect(row(page, "uses", TASK)).to_contain_text("earlier version")
    check_looks(page, "document")
    fleet.publish("forget", "shop", id="payments")
    page.reload()
    expect(page.locator("#version")).to_contain_text("forgotten just now")
    assert WEBHOOKS not in page.content()

    fleet.publish("forget", "shop", id="legacy", erase=True)
    visit(page, "/brief?session=shop&task=t-4&why=refunds")
    expect(page.locator("#doubt")).to_contain_text("erased since")
    expect(page.locator("#why li")).to_contain_text("Not known for sure")
    check_looks(page, "doubt")


def keep_secrets_off_the_pages(page):
    fleet.brief("shop", id="key", subject=f"Rotate {SECRET}", description=SECRET)
    for path in ["/", "/brief?session=shop&task=key"]:
        visit(page, path)
        expect(page.locator("main")).to_contain_text("Rotate password=[REDACTED]")
        assert SECRET not in page.content()
    follow(page, "Try other settings")
    assert SECRET not in page.content()


def watch_a_session_go(page):
    fleet.publish("knowledge", "brief-lived", id="first", title="Opening hours", content="Nine to five")
    visit(page, "/session?session=brief-lived")
    fleet.publish("knowledge", "brief-lived", id="second", title="Closing days", content="Sundays")
    expect(page.locator("#documents")).to_contain_text("Closing days")
    fleet.forget("brief-lived", all=True, erase=True)
    expect(page.locator("#documents")).to_contain_text("holds none")
    fleet.purge("brief-lived")
    expect(page.get_by_role("alert")).to_contain_text("There is no session")


def watch_a_graph(page):
    for name, subject, needs in [
        ("schema", "Add the exports table", []),
        ("api", "Write the export endpoint", ["schema"]),
        ("docs", "Document exports", ["schema"]),
        ("release", "Release exports", ["api", "docs", "legal"]),
    ]:
        fleet.publish("created", "launch", id=name, subject=subject, depends_on=needs, wait_for_dependencies=True)
    visit(page, "/")
    page.get_by_role("link", name="waiting for other tasks").click()
    expect(row(page, "main", "Release exports")).to_contain_text("legal · not published")
    fleet.publish("created", "launch", id="legal")
    expect(row(page, "main", "Release exports")).to_contain_text("legal · rejected")
    follow(page, "launch")
    expect(page.locator(".node.waiting")).to_have_count(3)
    expect(page.locator('.node.rejected[href^="/rejection"]')).to_be_visible()
    fleet.publish("result", "launch", task_id="schema", output="Done")
    expect(page.locator(".node.ready")).to_have_count(2)
    fills = page.locator(".node rect").evaluate_all("all => new Set(all.map(e => getComputedStyle(e).stroke)).size")
    assert fills == 4, f"four states have {fills} colours"
    check_looks(page, "graph")
    fleet.publish("result", "launch", task_id="docs", status="skipped", error="No translator")
    expect(row(page, "failures", "Document exports")).to_contain_text(re.compile("skipped.*No translator", re.DOTALL))
    expect(page.locator('.node.ready[data-task="release"][href^="/brief"]')).to_be_visible()
    follow(page, "release: Release exports")
    expect(row(page, "dependencies", "Document exports")).to_contain_text(re.compile("skipped.*ended the wait", re.DOTALL))
    expect(page.locator("#dependencies")).not_to_contain_text(re.compile("failed|blocked"))


def read_a_long_chain(page):
    def link(number):
        fleet.publish("created", "chain", id=f"step-{number:02}", subject="W" * 40, depends_on=[f"step-{number - 1:02}"], wait_for_dependencies=True)

    for number in range(1, 8):
        link(number)
    page.set_viewport_size({"width": 1280, "height": 760})
    visit(page, "/session?session=chain")
    expect(page.locator('.node[data-task="step-07"]')).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".node p").last).to_have_css("text-overflow", "ellipsis")
    check_looks(page, "chain")
    for number in range(8, 28):
        link(number)
    expect(page.locator("#graph")).to_contain_text("Scroll sideways")
    page.get_by_role("link", name="More waiting tasks").click()
    expect(row(page, "waiting", "step-27")).to_be_in_viewport()


def see_who_runs_what(page):
    visit(page, "/")
    fleet.brief("launch", id="mail", subject="Announce the exports to customers", queue="writer", depends_on=["schema"])
    fleet.brief("launch", id="blog", subject="Write a post", queue="writer")
    fleet.publish("knowledge", "launch", id="tone", title="Tone", content="Announce exports to customers in plain words.")
    fleet.claim(agent="<i>quill", queues=["writer"], wait="30s")
    expect(row(page, "queues", "writer")).to_contain_text(re.compile("1 ready.*1 running.*oldest.*1 claimed", re.DOTALL))
    expect(row(page, "queues", "mail")).to_contain_text("claimed by <i>quill")
    check_looks(page, "queues")
    visit(page, "/document?session=launch&id=tone")
    expect(row(page, "uses", "mail")).to_contain_text("claimed by <i>quill")
    follow(page, "mail")
    expect(page.locator(".heading")).to_contain_text("claim of <i>quill")
    expect(page.locator("#context")).to_contain_text("in plain words")
    check_looks(page, "claim")
    follow(page, "mail")
    expect(page.locator("#task")).to_contain_text("<i>quill claimed it")
    check_looks(page, "running")
    follow(page, "Its place in the session")
    expect(page.locator('.node.running[data-task="mail"]')).to_be_visible()
    check_looks(page, "graph-running")


def read_markup_as_text(page):
    fleet.publish("knowledge", ODD_SESSION, id="../?#%" + MARKUP, title="Walrus " + MARKUP, content=f"Walrus tusks {MARKUP} {'w' * 300}")
    fleet.brief(ODD_SESSION, id=MARKUP, subject="Count walrus tusks " + MARKUP, description=MARKUP, depends_on=["x" + MARKUP])
    visit(page, "/")
    for link in [ODD_SESSION, "Count walrus", "Walrus </pre>", "Count walrus", "Try other settings"]:
        page.get_by_role("link", name=link).first.click()
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script, main i")).to_have_count(0)
    expect(page.get_by_label("Description")).to_have_value(MARKUP)
    check_looks(page, "markup")


def see_what_is_wrong(page):
    visit(page, "/")
    state, health = page.get_by_role("status"), page.locator("#health")
    focused = page.locator("#sessions").get_by_role("link", name="shop")
    tab_to(page, focused)
    fleet.embedder.failing = True
    fleet.brief("shop", id="t-5", subject="Refund a payment that was taken twice")
    fleet.publish("created", "", session_id="shop", id="t-6")
    expect(row(page, "rejections", "t-6").get_by_role("link", name="shop")).to_be_visible()
    fleet.stop(fleet.second)
    for number in range(40):
        fleet.publish("created", "stuck", id=f"stuck-{number}", subject="Wait for a worker")
    for number in range(30):
        fleet.brief(fleet.FIRSTS_SESSION, id=f"served-{number}", subject="Be answered", auto_search={"enabled": False})
    expect(health).to_contain_text("No worker answers for shard 2/2")
    expect(health).to_contain_text(re.compile(r"1 of \d+ briefs in 10 min came out degraded"))
    expect(page.locator("#backlog b")).to_have_text("40")
    expect(focused).to_be_focused()
    check_looks(page, "overview")

    submit(page, "Find", "stuck-5")
    expect(page.locator("main")).to_contain_text(re.compile("could not be searched.*stuck.*in the sessions that were searched", re.DOTALL))
    submit(page, "Find", "served-7")
    expect(page.locator("#named")).to_contain_text("Be answered")

    visit(page, "/")
    page.locator("#tasks").get_by_role("link", name="Older").click()
    expect(page).to_have_url(re.compile("#tasks$"))

    visit(page, "/")
    health.get_by_role("link", name="See the degraded briefs").click()
    expect(page.locator("#tasks a.name")).to_have_text(["Refund a payment that was taken twice"])
    page.locator("#tasks h2").select_text()
    expect(state).to_have_text("paused")
    page.evaluate("getSelection().empty()")
    expect(state).to_have_text("live")
    fleet.first.send_signal(signal.SIGSTOP)
    expect(state).to_have_text("no answer")
    expect(health).to_be_hidden()
    fleet.first.send_signal(signal.SIGCONT)
    expect(state).to_have_text("live")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(state).to_have_text("paused")


def sign_out(page):
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    visit(page, "/brief?session=shop&task=t-4")
    assert TASK not in page.content()


expect.set_options(timeout=PATIENCE_MS)
with Fleet() as fleet, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=FLAGS)
    page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(PATIENCE_MS)
    faults = []
    page.on("request", lambda r: (not r.url.startswith(fleet.url) or fleet.token in r.url) and faults.append(r.url))
    page.on("console", lambda message: message.type == "error" and not re.search("status of 40[14]", message.text) and faults.append(message.text))  # the content policy's refusals show here
    page.on("pageerror", lambda error: faults.append(error))
    sign_in(page)
    run_the_first_command(page)
    fill_a_session()
    for step in [
        find_by_id_and_words,
        ask_why_and_why_not,
        keep_a_try,
        read_a_past_brief,
        keep_secrets_off_the_pages,
        watch_a_session_go,
        watch_a_graph,
        read_a_long_chain,
        see_who_runs_what,
        read_markup_as_text,
        see_what_is_wrong,
        sign_out,
    ]:
        step(page)
    assert not faults, faults
    assert fleet.token not in fleet.logs(), "the token is in a worker's log"
print("the inspector works in Chromium")
