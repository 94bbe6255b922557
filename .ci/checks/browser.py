"""Uses the inspector in Chromium: by keyboard, with markup in every name, in light and dark, and at phone width."""

import os
import subprocess
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

URL = os.environ["WORKER_HTTP"]
TOKEN = os.environ["TASKBRIEF_INSPECTOR_TOKEN"]
SCREENSHOTS = os.environ.get("SCREENSHOTS")
PATIENCE_MS = 60_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

TASK = "Stop duplicate payment webhooks from sending a second receipt"
ODD_SESSION = "a/b?c#d%2F&<i\"'"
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


def publish(session, *args):
    subprocess.run([Path(os.environ["BIN"], "publisher"), "--session", session, *args], check=True, stdout=subprocess.DEVNULL)


def fill_a_session():
    for name, title, content in [
        ("payments", "Payment webhooks", "The provider repeats a webhook until we answer 200. A duplicate has the same event id."),
        ("releases", "Release routine", "We deploy on Tuesdays. A migration ships one release before the code that needs it."),
        ("mail", "Outgoing mail", "Sending is limited to 50 messages a second, and bounces go to the support inbox."),
        ("refunds", "Refunds", "A refund goes back to the card of the original payment within five days."),
    ]:
        publish("shop", "knowledge", "--id", name, "--title", title, content)
    for name, subject, output in [
        ("t-1", "Speed up the catalogue page", "Added an index on products(category, rank)."),
        ("t-2", "Email a receipt after each payment", "The payment webhook now sends a receipt, with mail.SendReceipt."),
        ("t-3", "Add a table for handled events", "Migration 0042 adds handled_events(event_id primary key)."),
    ]:
        publish("shop", "task", "--wait", "--id", name, subject)
        publish("shop", "result", name, output)
    publish("shop", "task", "--wait", "--id", "t-4", "--depends-on", "t-3", TASK)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(80):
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
    tab_to(page, page.get_by_label(label))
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


def sign_in(page):
    page.goto(URL + "/session?session=shop")
    assert TASK not in page.content()
    check_looks(page, "login")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("shop")
    assert page.evaluate("document.cookie") == "", "a script can read the pass"


def ask_why_by_keyboard(page):
    submit(page, "Words to search for", "payment")
    expect(page.locator("#documents")).to_contain_text("Refunds")
    check_looks(page, "session")

    follow(page, TASK)
    expect(page.locator("#hits")).to_contain_text("Payment webhooks")
    expect(page.locator("#hits mark", has_text="duplicate")).to_be_visible()
    expect(page.locator("#misses")).to_contain_text("as of now")
    expect(page.locator("#budget")).to_contain_text("of 4,000 tokens")
    check_looks(page, "brief")

    follow(page, "Payment webhooks")
    expect(page.locator("#uses")).to_contain_text(TASK)
    check_looks(page, "document")

    follow(page, TASK)
    follow(page, "Try other settings")
    expect(page.locator("#hits")).not_to_contain_text("Refunds")
    submit(page, "Min score", "0")
    expect(page.locator("#hits li", has_text="Refunds")).to_contain_text("new")
    check_looks(page, "try")


def watch_tasks_arrive(page):
    page.goto(URL)
    focused = page.get_by_role("link", name=TASK)
    tab_to(page, focused)
    publish("shop", "task", "--wait", "--id", "t-5", "Refund a payment that was taken twice")
    expect(page.locator("#tasks")).to_contain_text("taken twice")
    expect(focused).to_be_focused()
    expect(page.locator("#charts figure").first.locator("b")).to_have_text("5")
    check_looks(page, "overview")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.get_by_role("status")).to_have_text("paused")


def read_markup_as_text(page):
    long_word = "w" * 300
    publish(ODD_SESSION, "knowledge", "--id", "../?#%" + MARKUP, "--title", "Walrus " + MARKUP, f"Walrus tusks {MARKUP} {long_word}")
    publish(ODD_SESSION, "task", "--wait", "--id", MARKUP, "--description", MARKUP, "Count walrus tusks " + MARKUP)
    page.goto(URL)
    for link in [ODD_SESSION, "Count walrus", "Walrus </pre>", "Count walrus", "Try other settings"]:
        page.get_by_role("link", name=link).first.click()
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script, main i")).to_have_count(0)
    expect(page.get_by_label("Description")).to_have_value(MARKUP)
    check_looks(page, "markup")


fill_a_session()
expect.set_options(timeout=PATIENCE_MS)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=FLAGS)
    page = browser.new_page()
    page.set_default_timeout(PATIENCE_MS)
    faults = []
    page.on("request", lambda r: (not r.url.startswith(URL) or TOKEN in r.url) and faults.append(r.url))
    sign_in(page)
    page.on("console", lambda message: faults.append(message.text))  # a refusal by the content policy shows here
    page.on("pageerror", lambda error: faults.append(error))
    ask_why_by_keyboard(page)
    watch_tasks_arrive(page)
    read_markup_as_text(page)
    assert not faults, faults
print("the inspector works in Chromium")
