"""The SQL tab, as a test uses it."""


def editor(ui):
    return ui.page.locator("#statement")


def run(ui, sql):
    editor(ui).fill(sql)
    ui.page.keyboard.press("Control+Enter")


def result(ui):
    ui.settle()
    return ui.cells(".result tbody tr")


def export(ui, kind):
    with ui.page.expect_download() as download:
        ui.press(f"Export {kind}")
    return download.value.path()
