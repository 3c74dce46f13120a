"""One small set of a reader's actions, for Chromium through Playwright and for Firefox through Marionette.

Clicks and keys are real input at real places, and nothing is scrolled into view unless a test asks for it.
"""

import base64
import time

from marionette_driver import By
from marionette_driver.keys import Keys

#: From then on, `written` lists each text that is drawn on a canvas, with its place and the canvas's id.
SPY_ON_TEXT = """(() => {
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.written = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    written.push({ text, x, y, width: this.measureText(text).width, canvas: this.canvas.id });
    fillText.call(this, text, x, y);
  };
  return true;
})()"""


class Reader:
    def __init__(self, downloads):
        self.downloads = downloads

    def open(self, path):
        self.go_to(path.as_uri())
        self.wait_for("document.body.dataset.ready")

    def wait_for(self, expression):
        until(lambda: self.ask(expression))

    def settle(self):
        self.ask("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(1))))")

    def each(self, selector, expression):
        """Evaluate an expression of `e` for every element that is laid out."""
        shown = f"[...document.querySelectorAll({selector!r})].filter((e) => e.getClientRects().length)"
        return self.ask(f"{shown}.map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText ?? e.textContent")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def values(self, selector):
        return self.each(selector, "e.value")

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def click(self, selector):
        self.each(selector, "e.scrollIntoView({ block: 'center' }) ?? 0")
        box = self.box(selector)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def fill(self, selector, text):
        self.click(selector)
        self.each(selector, "e.select() ?? 0")
        self.type(text)

    def select(self, selector, text):
        choose = f"e.selectedIndex = [...e.options].findIndex((option) => option.text === {text!r})"
        assert self.each(selector, f"({choose}, e.dispatchEvent(new Event('change')), e.selectedIndex)")[0] >= 0

    def download(self, selector):
        before = set(self.downloads.iterdir())
        self.click(selector)

        def finished():
            self.settle()
            new = set(self.downloads.iterdir()) - before
            return len(new) == 1 and all(each.stat().st_size and each.suffix != ".part" for each in new) and new

        return until(finished).pop()


def until(ask, seconds=30):
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


class Chromium(Reader):
    def __init__(self, page, downloads):
        super().__init__(downloads)
        self.page = page

    def go_to(self, address):
        self.page.goto(address)

    def ask(self, expression):
        return self.page.evaluate(expression)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def click_at(self, x, y):
        self.page.mouse.click(x, y, delay=30)

    def type(self, text):
        self.page.keyboard.type(text)

    def undo(self):
        self.page.keyboard.press("Control+z")

    def wheel(self, x, y, by):
        self.page.mouse.move(x, y)
        self.page.mouse.wheel(0, by)

    def upload(self, selector, path):
        self.page.set_input_files(selector, path)

    def pdf(self):
        return self.page.pdf()

    def download(self, selector):
        with self.page.expect_download() as download:
            self.click(selector)
        download.value.save_as(path := self.downloads / download.value.suggested_filename)
        return path


class Firefox(Reader):
    def __init__(self, session, downloads):
        super().__init__(downloads)
        self.session = session

    def go_to(self, address):
        self.session.navigate(address)

    def ask(self, expression):
        return self.session.execute_script(f"return {expression}", sandbox=None)

    def resize(self, width, height):
        frame_width, frame_height = self.ask("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.session.set_window_rect(width=width + frame_width, height=height + frame_height)

    def click_at(self, x, y):
        mouse = self.session.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(round(x), round(y), duration=0).pointer_down().pause(30).pointer_up().perform()
        self.session.actions.release()

    def type(self, text):
        self.session.actions.sequence("key", "keys").send_keys(text).perform()

    def undo(self):
        keys = self.session.actions.sequence("key", "keys")
        keys.key_down(Keys.CONTROL).send_keys("z").key_up(Keys.CONTROL).perform()

    def wheel(self, x, y, by):
        self.session.actions.sequence("wheel", "wheel").scroll(round(x), round(y), 0, by).perform()

    def upload(self, selector, path):
        self.ask(f"document.querySelector({selector!r}).hidden = false")
        self.session.find_element(By.CSS_SELECTOR, selector).send_keys(str(path))

    def pdf(self):
        # The driver has no method for WebDriver's command.
        return base64.b64decode(self.session._send_message("WebDriver:Print", {}, key="value"))


def of_row(label, part=""):
    """Select a cluster's row in the list, or a part of it."""
    return f'#rows tr:has(input[aria-label="Name of cluster {label}"]) {part}'
