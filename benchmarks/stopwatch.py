"""Take a time inside a web page, so that the delays of Playwright are no part of it."""

from playwright.sync_api import Page

QUIET_MS = 500
"""How long a page must stay idle before its work counts as done. marimo is idle for a moment between two steps."""
TIMEOUT_MS = 120_000

_START = """({ startsAt, busy, outputs, quietMs }) => {
    window.stopwatchSeconds = null;
    let start, end, quietTimer;
    let wasBusy = false;

    function noteChanges(changes) {
        const isBusy = document.querySelector(busy) !== null;
        const hasNewOutput = outputs && changes.some(({ type, target }) => {
            const element = target instanceof Element ? target : target.parentElement;
            return type !== "attributes" && element?.closest(outputs);
        });
        if (isBusy) {
            clearTimeout(quietTimer);
        } else if (wasBusy || hasNewOutput) {
            // A timer that is set during a frame fires once that frame is drawn.
            requestAnimationFrame(() => setTimeout(() => (end = performance.now())));
            end = null;
            waitForQuiet();
        }
        wasBusy = isBusy;
    }

    function waitForQuiet() {
        clearTimeout(quietTimer);
        quietTimer = setTimeout(() => (end === null ? waitForQuiet() : stop()), quietMs);
    }

    function stop() {
        observer.disconnect();
        window.stopwatchSeconds = (end - start) / 1000;
    }

    const observer = new MutationObserver(noteChanges);
    addEventListener(startsAt, (event) => {
        start = event.timeStamp;
        observer.observe(document.body, { subtree: true, childList: true, characterData: true, attributes: true });
    }, { capture: true, once: true });
}"""


class Stopwatch:
    """Times a page from its next event of the type `starts_at`, until it has drawn the result.

    The page is at work while an element matches the selector `busy`. A change to the content of an element that
    matches `outputs` counts as work too.
    """

    def __init__(self, page: Page, *, starts_at: str, busy: str, outputs: str | None = None) -> None:
        self._page = page
        page.evaluate(_START, {"startsAt": starts_at, "busy": busy, "outputs": outputs, "quietMs": QUIET_MS})

    def seconds(self) -> float:
        """Wait until the page is done, and return the time that it took."""
        result = self._page.wait_for_function("window.stopwatchSeconds", polling=100, timeout=TIMEOUT_MS)
        return result.json_value()
