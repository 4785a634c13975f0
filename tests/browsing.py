"""A visitor to the dashboard in a real browser: at a desk with a mouse, or at 390 px with a keyboard alone."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from serving import program

WIDTHS = {"mouse": 1280, "keyboard": 390}
MARKUP = "<script>document.title='ran'</script><img src=x>"

expect.set_options(timeout=40_000)

# Text can be read if neither its own box nor one around it cuts it off, and the page does not scroll sideways.
_WHOLE = """node => {
    const range = document.createRange();
    range.selectNodeContents(node);
    const text = range.getBoundingClientRect();
    for (let box = node; box; box = box.parentElement) {
        const { left, right } = box.getBoundingClientRect();
        if (text.left < left - 1 || text.right > right + 1) return false;
    }
    return text.width > 0 && document.documentElement.scrollWidth <= innerWidth;
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"])


class Visitor:
    """Calling it with a selector gives a locator. The page must raise no error and ask no other server."""

    def __init__(self, browser, worker, way, path="/"):
        self.way, self._troubles = way, []
        self.page = page = browser.new_page(viewport={"width": WIDTHS[way], "height": 800}, timezone_id="UTC")
        page.on("pageerror", self._troubles.append)
        page.on("console", lambda line: "Failed to load resource" in line.text or self._troubles.append(line.text))
        page.on("request", lambda request: request.url.startswith(worker.url) or self._troubles.append(request.url))
        page.goto(worker.url + path)
        if path != "/":
            return
        if worker.token:
            self.enter("This worker needs its token", worker.token)
        expect(self("#summary")).to_contain_text("policy")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        assert self._troubles == []

    def __call__(self, selector):
        return self.page.locator(selector)

    def reach(self, target):
        """Gives it the focus."""
        expect(target).to_be_visible()
        if self.way == "mouse":
            return target.click()
        for _ in range(60):
            if target.evaluate("node => node === document.activeElement"):
                return None
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    def press(self, name, role="button"):
        target = self.page.get_by_role(role, name=name, exact=True)
        expect(target).to_be_enabled()
        self.reach(target)
        if self.way == "keyboard":
            self.page.keyboard.press("Enter")

    def enter(self, label, text):
        self.reach(self.page.get_by_label(label))
        self.page.keyboard.insert_text(text)
        self.page.keyboard.press("Enter")

    def follow(self, listener):
        self.enter("Listener to follow", listener)

    def reads(self, selector, text):
        """Waits for the text, none of which may be cut off."""
        expect(self(selector)).to_contain_text(text)
        assert self(selector).evaluate(_WHOLE), f"{selector} is cut off"

    def picks(self):
        return self("#picks li[data-track]").evaluate_all("rows => rows.map(row => row.dataset.track)")

    def await_refreshes(self, count, path="/overview"):
        for _ in range(count):
            self.page.wait_for_event("response", lambda response: response.url.endswith(path), timeout=40_000)
