"""The page under a mouse, keys and fingers."""

from itertools import product

import pytest

from tests.support.browser import (
    LONG,
    address,
    boxes,
    figures,
    middle,
    open_view,
    readings,
    spot,
    texts,
)


def view(page):
    return [float(part) for part in address(page)["view"].split(",")]


def is_in_window(page, selector):
    box, window = page.locator(selector).first.bounding_box(), page.viewport_size
    return box["y"] >= 0 and box["y"] + box["height"] <= window["height"] + 1


def test_a_mouse_pins_zooms_and_pans_and_the_address_keeps_it(visit, atlas):
    page = visit(atlas[0], "run=fine")
    for selector, text, lat, lon, axis in [(".lon", "60°E", 0, 60, 0), (".lat", "30°S", -30, 0, 1)]:
        label = middle(page, f"{selector}:text-is('{text}')")
        assert label[axis] == pytest.approx(spot(page, lat, lon)[axis], abs=1)
    page.mouse.move(*spot(page, 50, 95))
    assert page.inner_text(".tip").startswith("52.5°N, 97.5°E: ")
    page.mouse.click(*spot(page, 50, 95))
    assert middle(page, ".pin") == pytest.approx(spot(page, 52.5, 97.5), abs=1)
    assert is_in_window(page, "#point") and page.evaluate("scrollY") == 0
    page.select_option("#layer", "errors")
    page.select_option("#run", "coarse")
    assert address(page) == {"run": "coarse", "layer": "errors", "pin": "52.5,97.5"}
    assert texts(page, ".reading p") == ["67.5°N, 112.5°E · coarse"]

    pin = middle(page, ".pin")
    page.mouse.move(*pin)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.get_by_role("button", name="Zoom in").click()
    assert view(page)[2] == pytest.approx(360 / 2**1.5)
    assert middle(page, ".pin") == pytest.approx(pin, abs=1)
    page.mouse.move(*pin)
    page.mouse.down()
    page.mouse.move(pin[0] - 200, pin[1] + 30, steps=2)
    page.mouse.up()
    assert middle(page, ".pin") == pytest.approx((pin[0] - 200, pin[1] + 30), abs=1)

    page.fill("#threshold", "0.8")
    seen = figures(page), readings(page), texts(page, ".marks span")
    page.reload()
    page.wait_for_selector("canvas")
    assert (figures(page), readings(page), texts(page, ".marks span")) == seen
    for _ in range(3):  # The threshold, all of the zooming and panning, and the run.
        page.go_back()
    assert address(page) == {"run": "fine", "layer": "errors", "pin": "52.5,97.5"}
    assert texts(page, ".reading p") == ["52.5°N, 97.5°E · fine"]

    open_view(page, "run=gone&layer=constructor&view=1,,x&pin=99,0&threshold=7&spacing=-1")
    assert "the run gone, which is not on this page" in page.inner_text("#warnings")
    assert texts(page, ".panel h3")[0] == "P(Land)" and not readings(page)


def test_keys_do_all_that_a_mouse_does(visit, atlas):
    page = visit(atlas[0], "run=fine&versus=coarse&mode=difference")
    for name in ["Run", "Compare with", "As", "Show", "Spacing"]:
        assert page.get_by_role("combobox", name=name, exact=True).is_visible()
    assert page.get_by_role("slider", name="Land if P(Land) is above").is_visible()
    page.press(".tab:has-text('45° grid')", "Enter")
    assert (address(page)["run"], address(page)["versus"]) == ("coarse", "fine")
    page.get_by_label("Pin a place").fill("20S 160 E")
    for key in ["Enter", "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowUp"]:
        page.keyboard.press(key)
    assert address(page)["pin"] == "22.5,-157.5"
    for key in ["+", "+", "Shift+ArrowRight"]:
        page.keyboard.press(key)
    assert view(page) == [16.875, -157.5 * 3 / 4 + 15, 90]
    for key in ["0", "Escape"]:
        page.keyboard.press(key)
    assert not {"pin", "view"} & set(address(page))
    for key in ["Enter", "ArrowDown", "ArrowDown"]:
        page.keyboard.press(key)
    assert address(page)["pin"].startswith("-67.5,")
    assert is_in_window(page, ".pin") and is_in_window(page, "#point")


def test_a_link_skips_to_the_map_and_enter_keeps_the_pin(visit, atlas):
    page = visit(atlas[0], "run=fine&pin=52.5,97.5")
    page.keyboard.press("Tab")
    assert texts(page, ":focus") == ["Skip to the map"]
    page.keyboard.press("Enter")
    assert page.locator("canvas:focus").count() == 1
    page.keyboard.press("Enter")
    assert address(page) == {"run": "fine", "pin": "52.5,97.5"}


def test_moving_through_the_runs_leaves_the_second_alone(visit, atlas):
    page, seen = visit(atlas[0], "versus=coarse"), ["fine"]
    for _ in range(4):
        page.press("#run", "ArrowDown")
        seen.append(page.input_value("#run"))
        assert page.input_value("#versus") == "coarse"
        assert len(figures(page)) == (1 if seen[-1] == "coarse" else 2)
    assert sorted(seen) == sorted(atlas[1]) and seen[-1] != "coarse"


@pytest.mark.parametrize("view", [f"run={LONG}&versus=inside", "run=thinks&versus=coarse"])
def test_at_any_width_names_and_legends_fit_and_the_pins_readings_cover_no_map(visit, asked, view):
    page = visit(asked[0], f"{view}&pin=-15,-165")
    for width in 360, 700, 900, 1100, 1400:
        page.set_viewport_size({"width": width, "height": 768})
        page.press("canvas", "Enter")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for panel in page.locator(".panel").all():
            left, _, right, _ = boxes(panel, ":scope")[0]
            keys = boxes(panel, ".legend *")
            assert keys and all(left <= key[0] and key[2] <= right + 1 for key in keys)
        assert is_in_window(page, ".pin") and is_in_window(page, ".reading p")
        for a, b in product(boxes(page, "#point"), boxes(page, ".panel")):
            assert a[0] >= b[2] or a[1] >= b[3] or a[3] <= b[1]
        assert texts(page, "#run + span") == [page.input_value("#run")]
        [menu], [name] = boxes(page, "#run"), boxes(page, "#run + span")
        assert menu[1] <= name[1] and name[2] <= menu[2] and name[3] <= menu[3]


def test_fingers_do_too_and_a_phone_hides_no_column(visit, atlas):
    page = visit(atlas[0], "run=fine", phone=True)
    page.tap(".tab:has-text('45° grid')")
    page.tap("a.entry[aria-current]")
    assert is_in_window(page, "canvas")
    page.touchscreen.tap(*spot(page, -20, -60))
    assert texts(page, ".reading p") == ["22.5°S, 67.5°W · coarse"]
    assert is_in_window(page, "#point") and is_in_window(page, ".pin")
    assert middle(page, ".pin")[1] < page.locator("#point").bounding_box()["y"]

    send, (x, y) = page.context.new_cdp_session(page).send, middle(page, "canvas")

    def touch(*steps):
        for kind, offsets in zip(["Start", "Move", "End"], [*steps, []], strict=True):
            points = [{"x": x + offset, "y": y, "id": i} for i, offset in enumerate(offsets)]
            send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    touch([-20, 20], [-80, 80])
    assert view(page) == pytest.approx([0, 0, 90], abs=1)
    touch([0], [-page.locator("canvas").bounding_box()["width"] / 3])
    assert view(page) == pytest.approx([0, 30, 90], abs=1)
    assert address(page)["pin"] == "-22.5,-67.5"

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    edges = page.eval_on_selector_all(
        "td, th, .entry .name, select, button",
        "parts => parts.map(part => part.getBoundingClientRect().right)",
    )
    assert max(edges) <= 360 and page.evaluate("document.documentElement.scrollWidth") == 360
    assert texts(page, ".card td[data-label='Latitude only']")
