"""The page, as a user drives it."""

import base64
import csv
import statistics
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
SAMPLE = list(csv.DictReader((ROOT / "crates/analytics/data/breast-cancer.csv").read_text().splitlines()))
PIXELS = """async (image) => {
  await image.decode();
  const context = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  context.drawImage(image, 0, 0);
  return [...context.getImageData(0, 0, image.naturalWidth, image.naturalHeight).data.filter((_, at) => at % 4 == 0)];
}"""


def finish(page, section):
    status = page.locator(f"#{section} [role=status]")
    expect(status).not_to_have_text("Working…")
    return status.inner_text()


def submit(page, section):
    page.locator(f"#{section} fieldset > button").click()
    return finish(page, section)


def upload(page, field, name, content):
    page.locator(field).set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def cells(page, section):
    rows = page.locator(f"#{section} .result > .scroll tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def test_statistics_are_those_of_the_plaintext(page):
    assert submit(page, "statistics") == ""
    rows = cells(page, "statistics")
    assert len(rows) == 30
    for name, count, mean, variance, _ in rows:
        values = [float(row[name]) for row in SAMPLE]
        expected = [569, statistics.mean(values), statistics.variance(values)]
        assert [float(count), float(mean), float(variance)] == pytest.approx(expected, rel=2e-6)


def test_a_patient_stands_beside_the_ground_truth(page):
    assert submit(page, "score") == ""
    for row, likely in [(1, True), (20, False)]:
        page.locator("#patient").fill(str(row))
        encrypted, truth, plain = page.locator("#score dd").all_inner_texts()
        encrypted, plain = (float(text.strip("<> %")) for text in (encrypted, plain))
        assert truth == SAMPLE[row - 1]["diagnosis"]
        assert encrypted == pytest.approx(plain, abs=0.011) and (encrypted > 50) == likely
    page.locator("#patient").fill("570")
    expect(page.locator("#score dd")).to_have_count(0)


def test_users_text_stays_text_and_warnings_show(page):
    name = "<img src=x onerror=alert(1)>"
    page.locator("#table summary").click()
    page.locator("[name=header]").select_option("true")
    upload(page, "#table-file", "<b>.csv", f"{name};ill\n1,5;<i>y\n#DIV/0!;n\n2,5;n\n5;<i>y\n".encode())
    assert finish(page, "table") == ""
    expect(page.locator("#table strong")).to_have_text("<b>.csv")
    expect(page.locator("#table .warnings")).to_contain_text("read as missing (1, the first in row 3)")
    assert submit(page, "statistics") == ""
    assert cells(page, "statistics")[0][:3] == [name, "3", "3"]
    page.locator("#label").select_option("ill")
    assert submit(page, "score") == ""
    expect(page.locator("#score dd").nth(1)).to_have_text("<i>y")
    expect(page.locator("main :is(img, b, i)")).to_have_count(0)


def test_a_bad_table_is_named_and_leaves_no_old_result(page):
    assert submit(page, "statistics") == ""
    upload(page, "#table-file", "empty.csv", b"")
    assert "empty.csv" in finish(page, "table")
    assert cells(page, "statistics") == []
    expect(page.locator("#statistics button")).to_be_disabled()


def test_reading_options_reach_the_reader(page):
    upload(page, "#table-file", "doses.csv", b"1,2\n3,4\n5,6\n")
    finish(page, "table")
    page.locator("#table summary").click()
    page.locator("[name=delimiter]").fill(";")
    page.locator("[name=decimal]").select_option(",")
    page.locator("[name=header]").select_option("false")
    page.get_by_text("Read again").click()
    assert finish(page, "table") == submit(page, "statistics") == ""
    assert [row[1:3] for row in cells(page, "statistics")] == [["3", "3.4"]]


def test_the_bytes_shown_are_the_bytes_that_the_server_got(page, relayed):
    url, received = relayed
    page.goto(url)
    assert submit(page, "score") == ""
    body, rest = bytearray(), memoryview(bytes(received))[received.index(b"\r\n\r\n") + 4 :]
    while size := int(line := bytes(rest[:20]).split(b"\r\n")[0], 16):
        body += rest[len(line) + 2 :][:size]
        rest = rest[len(line) + size + 4 :]
    sample = bytes.fromhex(page.locator("#score .hex").inner_text())
    assert len(sample) == 192 and len(set(sample)) > 100
    expect(page.locator("#score .seen")).to_contain_text(f"{len(body):,} bytes, with 30 ciphertexts")
    expect(page.locator("#score .seen")).to_contain_text(f"at byte {body.index(sample):,} of")


def test_an_image_is_filtered(page):
    page.locator("#ops").fill("invert")
    assert submit(page, "image") == ""
    before, after = (page.get_by_alt_text(title).evaluate(PIXELS) for title in ("Before", "After"))
    assert len(set(before)) > 100 and after == [255 - value for value in before]

    inverted = base64.b64decode(page.get_by_alt_text("After").get_attribute("src").split(",")[1])
    upload(page, "#image-file", "inverted.png", inverted)
    assert submit(page, "image") == ""
    assert page.get_by_alt_text("After").evaluate(PIXELS) == before
    upload(page, "#image-file", "cut.png", inverted[:100])
    assert "cut.png" in submit(page, "image")


def test_no_operation_names_a_file(page, tmp_path):
    (kernel := tmp_path / "kernel.txt").write_text("1")
    for op in [f"kernel:{kernel}", f"watermark:1,1,5,{kernel}"]:
        page.locator("#ops").fill(op)
        assert "none may name a file" in submit(page, "image")


def test_latency_is_plotted_and_the_page_fits_its_window(page):
    for section in ["statistics", "score", "image", "latency"]:
        assert submit(page, section) == ""
    expect(page.locator("#latency svg circle")).to_have_count(12)
    assert all(float(time) > 0 for row in cells(page, "latency") for time in row[1:])
    for parameters in ["N = 4096, 106-bit modulus, 128-bit", "N = 8192, 200-bit modulus, 128-bit"]:
        expect(page.locator("#latency .result")).to_contain_text(parameters)
    for width in [1100, 360]:
        page.set_viewport_size({"width": width, "height": 800})
        page.screenshot(path=ROOT / f"target/screenshots/ui-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
