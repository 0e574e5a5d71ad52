"""The system's own browsers, found on PATH."""

from conftest import program

# Playwright's profile has most of the rest off already: studies, safe browsing, and updates of add-ons and plugins.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "toolkit.telemetry.unified": False,
    # The tests name their servers by address, so whatever needs a name looked up is not theirs.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
}
# Headless Firefox has no pointer, and would get the page's layout for touch. 6 is one that is fine (2) and hovers (4).
WITH_A_MOUSE = {"ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6}


def chromium(playwright):
    # People's browsers have this cache.
    kept = ["--disable-back-forward-cache"]
    return playwright.chromium.launch(executable_path=program("chromium"), ignore_default_args=kept)


def firefox(playwright):
    # Playwright's usual protocol needs a patched Firefox. This channel speaks WebDriver BiDi, as a stock one does.
    path = program("firefox-esr")
    preferences = QUIET_FIREFOX | WITH_A_MOUSE
    return playwright.firefox.launch(channel="moz-firefox", executable_path=path, firefox_user_prefs=preferences)
