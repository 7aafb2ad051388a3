import base64
import gzip
import io
import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from fvax_widgets.samples import Samples
from PIL import Image

import fvax
from fvax.inputs.containers import GivenRows
from tests.widgets.examples import HOSTILE, data, text

ROWS = [f"row {i} {HOSTILE[0]}" for i in range(400)]


def shown_rows(explorer, panel="samples"):
    return [int(row) for row in re.findall(r"row (\d+)", text(explorer.wait(), panel))]


def pictures(explorer):
    found = re.findall(r'base64,(.*?)"', explorer.wait()._panels["samples"].value)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(own)))) for own in found]


def test_a_direction_shows_its_texts_from_low_to_high_and_a_point_shows_its_own(explore):
    latent, features, groups = data()
    explorer = explore(latent, features, groups, levels=[1], samples=ROWS, direction="PC1")
    scores, rows = fvax.transform(explorer.selection(), latent)[:, 1].values, shown_rows(explorer)
    order = np.argsort(scores).tolist()
    assert rows[:4] == order[:4] and rows[-4:] == order[-4:] and (np.diff(scores[rows]) > 0).all()
    assert "<img" not in explorer._panels["samples"].value
    explorer._heard(None, {"point": 17}, None)
    assert shown_rows(explorer, "point") == [17]


@pytest.mark.parametrize("labelled", [False, True])
def test_samples_follow_their_rows_through_reordering_and_drops(explore, labelled):
    latent, features, groups = data()
    index = pd.Index([f"id{i}" for i in range(400)])
    latent, features = pd.DataFrame(latent, index), features.set_axis(index)
    features.iloc[:50, 0] = np.nan
    samples = pd.Series(ROWS, index)[::-1] if labelled else ROWS
    options = {"levels": [1], "missing": "drop", "directions": "axes", "direction": "2"}
    explorer = explore(latent, features, groups, samples=samples, **options)
    assert shown_rows(explorer)[-1] == 50 + latent[2][50:].argmax()


@pytest.mark.parametrize("form", ["grey", "lazy", "colour", "channels first", "pillow"])
def test_images_come_in_the_forms_that_users_have(explore, form):
    latent, features, groups = data()
    grey = np.tile(np.arange(400)[:, None, None] / 510, (1, 6, 5))
    images = {
        "grey": grey,
        "lazy": da.from_array(grey, 100),
        "colour": np.stack([grey] * 3, 3),
        "channels first": np.stack([grey] * 3, 1),
        "pillow": [Image.fromarray(np.uint8(np.round(255 * own))) for own in grey],
    }[form]
    options = {"levels": [1], "directions": "axes", "direction": "0"}
    found = pictures(explore(latent, features, groups, samples=images, **options))
    assert len(found) == 12 and found[0].shape[:2] == (6, 5)
    assert found[-1].flat[0] == pytest.approx(latent[:, 0].argmax() / 2, abs=0.5)


def test_the_examples_images_are_those_of_their_rows():
    _, features, _ = fvax.datasets.digits(seed=1)
    ink = fvax.datasets.digit_images(seed=1).sum(["y", "x"]).to_series()
    pd.testing.assert_series_equal(ink, features["ink"], check_names=False)
    area = fvax.datasets.sprite_images().sum(["y", "x"])
    assert np.corrcoef(area, fvax.datasets.sprites()[1]["scale"])[0, 1] > 0.7


def test_a_page_holds_samples_only_if_asked(explore, tmp_path):
    explorer = explore(*data(), levels=[1], samples=ROWS, direction="PC0")
    for asked in (False, True):
        page = explorer.to_html(tmp_path / "page.html", samples=asked).read_text()
        packed = re.findall(r'type="text/plain">(.*?)<', page)
        held = page + "".join(gzip.decompress(base64.b64decode(own)).decode() for own in packed)
        assert bool(re.search(r"row \d+ ", held)) == asked


def test_samples_that_cannot_be_shown_are_refused_at_the_call():
    for samples, message in (
        (ROWS[1:], "400 rows and samples has 399"),
        (np.zeros((400, 64)), "Reshape flat ones"),
        ("folder/", "one image or text for each row"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            fvax.explore(*data(), samples=samples)
    with pytest.raises(TypeError, match="holds no rows"):
        fvax.explore(fvax.decompose(*data()), samples=ROWS)


@pytest.mark.parametrize(
    ("image", "shown"),
    [
        (np.uint8([[[120, 100, 80]]]), [[[120, 100, 80]]]),
        (Image.fromarray(np.uint16([[300, 30_300, 60_300]])), [[0, 128, 255]]),
        (Image.fromarray(np.float32([[0, 0.2, 1]])), [[0, 51, 255]]),
    ],
)
def test_colours_and_deep_images_are_shown_as_they_are(image, shown):
    (html,) = Samples([image], GivenRows(pd.RangeIndex(1), False, None)).drawn([0])
    png = base64.b64decode(html.split("base64,")[1].split('"')[0])
    assert np.asarray(Image.open(io.BytesIO(png))).tolist() == shown
