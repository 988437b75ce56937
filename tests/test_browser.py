"""The page in headless Chromium, opened as a local file. Every test also fails on a console error or a request."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xgboost

import gpuxai
from gpuxai.report.sections import features

sync_api = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
expect = sync_api.expect

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="the browser tests need Chromium on PATH")

NAMES = [
    "</script><script>document.title='ran'</script>",
    '"><img src=x onerror="document.title=\'ran\'">',
    "고객_신용_등급",
    "the_balance_" * 9,
]
CLASSES = ["</style><b>low", "mid' onclick='x", "high & dry"]
LEVELS = ["</svg><script>document.title='ran'</script>", "<i>" + "long" * 20, "$x_1$"]


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(size=(600, 4)).round(2)).add_prefix("x")
    X["x3"] = pd.Categorical(random.choice(LEVELS, 600))
    y = np.digitize(2 * X["x0"] + (X["x1"] > 0.5) + X["x2"] * X["x3"].cat.codes / 2, [1.3, 2.1])
    model = xgboost.XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True, n_jobs=1).fit(X, y)
    # XGBoost refuses such column names, so they come from the table.
    model.get_booster().feature_names = None
    explainer = gpuxai.Explainer(model, X.set_axis(NAMES, axis=1), y, class_names=CLASSES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "MOST_VIEWS", 8)
        return explainer.review(
            tmp_path_factory.mktemp("review"),
            n_repeats=2,
            groups={"<u>both": NAMES[:2]},
            directions={NAMES[0]: {CLASSES[2]: "decreasing"}},
            by=X["x3"].to_numpy(),
        )


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())


@pytest.fixture
def visit(browser, review):
    problems, pages, address = [], [], review.page.as_uri()

    def opened(anchor="", width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        page.goto(address + anchor)
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert not problems


def shown_classes(page):
    return set(page.locator("h4:visible").all_text_contents())


def test_names_stay_text(visit):
    page = visit()
    assert page.title() == "How the model works" and page.locator("script").count() == 1
    assert page.locator("img, i, u, [onclick], [onerror]").count() == 0
    assert set(page.locator("#features h3").all_text_contents()) == set(NAMES)
    assert page.locator(".switch label").all_text_contents() == CLASSES
    assert set(page.locator("#segments .sortable tbody th").all_text_contents()) == set(LEVELS)
    assert "$x_1$" in page.locator("svg text").all_text_contents()


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, review):
    with browser.new_page(offline=True) as page:
        page.goto(review.page.as_uri())
        with pytest.raises(sync_api.Error, match="Content Security Policy"):
            page.add_script_tag(content="document.title = 'ran'")
        assert page.title() != "ran"


def test_the_class_is_switched_by_keyboard_and_the_reader_keeps_their_place(visit):
    page = visit()
    assert shown_classes(page) == {f"Class: {CLASSES[0]}"}
    for _ in range(page.locator(".top nav a").count() + 1):
        page.keyboard.press("Tab")
    heading = page.locator("#provenance h2")
    heading.evaluate("own => own.scrollIntoView({block: 'center'})")
    before = heading.bounding_box()["y"]
    page.keyboard.press("ArrowRight")
    assert shown_classes(page) == {f"Class: {CLASSES[1]}"}
    assert heading.bounding_box()["y"] == pytest.approx(before, abs=1)  # scrolling is by whole pixels


def test_the_importance_table_is_sorted_by_keyboard(visit, review):
    page, frame = visit(), review.tables["importance"]
    page.locator("#importance-table .scroll").focus()
    for column in ("feature", "mean_abs_shap", "permutation", None, "mdi"):
        page.keyboard.press("Tab")
        for key, ascending in (("Enter", False), ("Space", True)) if column not in ("feature", None) else ():
            page.keyboard.press(key)
            expected = frame.sort_values(column, ascending=ascending)["feature"].tolist()
            assert page.locator("#importance-table tbody th").all_text_contents() == expected
            sorted_by = page.locator("#importance-table [aria-sort]")
            expect(sorted_by).to_have_attribute("aria-sort", "ascending" if ascending else "descending")


def test_a_feature_is_found_by_keyboard(visit):
    page = visit()
    page.get_by_label("Find a feature").focus()
    page.keyboard.type("THE BAL")
    assert page.locator("#features h3:visible").all_text_contents() == [NAMES[3]]
    page.keyboard.press("Enter")
    expect(page.locator("#features-3 h3")).to_be_in_viewport()
    page.get_by_label("Find a feature").fill("nothing")
    expect(page.get_by_role("status")).to_contain_text("The tables hold every feature")


def test_each_link_of_a_finding_reveals_evidence_that_was_hidden(visit, review):
    page = visit()
    links = page.locator("#findings li a").all()
    assert {"importance", "features", "monotonicity"} <= {finding.section for finding in review.findings}
    for finding, link in zip(review.findings, links, strict=True):
        page.get_by_label("Find a feature").fill("nothing")
        page.get_by_role("radio", name=next(name for name in CLASSES if name != finding.output)).check()
        link.press("Enter")
        target = page.locator(f"#{finding.section} :target")
        expect(target).to_be_in_viewport()
        if finding.section != "importance":
            expect(target).to_contain_text(finding.sentence)
            assert shown_classes(page) == {f"Class: {finding.output}"} and target.locator("figure:visible").count()


def test_an_address_opens_at_its_class_and_a_class_that_is_not_drawn_says_so(visit):
    page = visit("#monotonicity-0-for-2")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.get_by_role("radio", name=CLASSES[2])).to_be_checked()
    page.get_by_role("radio", name=CLASSES[0]).check()
    page.locator("#monotonicity-0 .notice a").press("Enter")
    expect(page.locator("#monotonicity-0-for-2")).to_be_in_viewport()


@pytest.mark.parametrize("width", [320, 768, 1280])
def test_nothing_scrolls_sideways_and_no_label_leaves_the_page(visit, width):
    page = visit(width=width)
    for name in CLASSES:
        page.get_by_role("radio", name=name).check()
        assert page.evaluate("document.documentElement.scrollWidth") == width
        outside = page.locator("figure:not(.matrix) text").evaluate_all(
            "all => all.filter(own => own.getBoundingClientRect().left < 0).map(own => own.textContent)"
        )
        assert not outside


def test_every_class_is_there_on_paper_and_without_the_script(visit):
    printed, plain = visit(), visit(java_script_enabled=False)
    printed.get_by_label("Find a feature").fill("nothing")
    printed.emulate_media(media="print")
    for page in (printed, plain):
        assert page.locator("#features figure:visible").count() == page.locator("#features figure").count()
        assert len(shown_classes(page)) == len(CLASSES) and page.locator("input:visible").count() == 0
