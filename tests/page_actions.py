"""What a reader does on the report's page."""

import csv
import io

KNOWN = {"T <i>": ["t_0", "t_1", "absent"], "DC": ["dc_0"]}


def row(page, label):
    return page.locator("#rows tr").filter(has=page.get_by_role("button", name=label, exact=True))


def name_field(page, label):
    return row(page, label).get_by_role("textbox")


def choose(page, label):
    row(page, label).locator(".label").click()


def labels(page):
    return page.locator("#rows tr:visible .label").all_text_contents()


def saved(page, path, button="#save"):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def records(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))
