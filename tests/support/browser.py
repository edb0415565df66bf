"""Reading the report's page in a browser."""

from urllib.parse import parse_qs, urlsplit

HOSTILE = "<img src=x onerror=alert(1)> & {{ 1 }} #'\""
LONG = "a-model-with-a-very-long-name-land-water-all-90deg-think2048"
THOUGHT = f"</script>{HOSTILE}" + " and so on" * 200 + ", to the end."


def texts(page, selector):
    """Of the elements that are shown, with plain spaces."""
    found = page.locator(f"{selector} >> visible=true").all_inner_texts()
    return [" ".join(text.split()) for text in found]


def boxes(page, selector):
    """The left, top, right and bottom of each element that is shown, in the window."""
    return page.locator(f"{selector} >> visible=true").evaluate_all(
        """parts => parts.map(part => part.getBoundingClientRect()).map(
            ({ left, top, right, bottom }) => [left, top, right, bottom])"""
    )


def address(page):
    """The choices in the address, once a gesture has rested."""
    url = page.evaluate("new Promise(done => setTimeout(() => done(location.href), 101))")
    return {key: value for key, [value] in parse_qs(urlsplit(url).fragment).items()}


def figures(page):
    """For each run that is shown: every figure's key, with its value and interval as written."""
    return page.eval_on_selector_all(
        "#figures dl",
        """lists => lists.map(list => Object.fromEntries([...list.querySelectorAll("dd")].map(
            dd => [dd.dataset.key, [...dd.children].map(part => part.textContent.trim())])))""",
    )


def readings(page):
    """For each run that is shown: its values at the pin, by label."""
    return page.eval_on_selector_all(
        "#readings dl",
        """lists => lists.map(list => Object.fromEntries([...list.children].map(
            pair => [...pair.children].map(part => part.textContent))))""",
    )


def table_rows(page, selector):
    return page.eval_on_selector_all(
        f"{selector} tbody tr >> visible=true",
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))",
    )


def spot(page, lat, lon, panel=0):
    """Where a place is in the window, on a map of the whole globe."""
    box = page.locator("canvas").nth(panel).bounding_box()
    return (
        box["x"] + box["width"] * (lon + 180) / 360,
        box["y"] + box["height"] * (90 - lat) / 180,
    )


def middle(page, selector):
    box = page.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def colour_at_pin(page, panel=0):
    return (
        page.locator(".frame")
        .nth(panel)
        .evaluate(
            """frame => {
            const [canvas, { left, top }] = [frame.firstChild, frame.querySelector(".pin").style];
            const [x, y] = [canvas.width * parseFloat(left), canvas.height * parseFloat(top)];
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(canvas, -Math.floor(x / 100), -Math.floor(y / 100));
            const pixel = pen.getImageData(0, 0, 1, 1).data;
            return "#" + [...pixel.slice(0, 3)].map(v => v.toString(16).padStart(2, 0)).join("");
        }"""
        )
    )


def open_view(page, address):
    """As when a link is pasted into a page that is open."""
    page.evaluate(
        """address => new Promise(done => {
            addEventListener("hashchange", done, { once: true });
            location.hash = address;
        })""",
        address,
    )
