import pytest

from engine.figures.captions import fit_names, truncate_texts

LIGHTS = ["centerlight", "leftlight", "rightlight"]


@pytest.mark.parametrize(
    ("names", "subtitles", "shown"),
    [
        (["a/1.png", "b/1.png"], (), ["a/1.png", "b/1.png"]),
        (["sneaker/001.png", "boot/001.png"], ("sneaker", "boot"), ["001", "001"]),
        ([f"subject01.{one}" for one in LIGHTS], ["subject01"] * 3, ["centerl…", "leftlig…", "rightli…"]),
        (["subject01.centerlight", "subject02.centerlight"], ["centerlight"] * 2, ["subje…01", "subje…02"]),
        (["subject01", "subject02", "subject15"], (), ["subje…01", "subje…02", "subje…15"]),
        (["IMG_20240101_0930.jpg", "IMG_20240101_1015.jpg"], (), ["0930", "1015"]),
        (["plate_A_well_final", "plate_B_well_final"], (), ["A", "B"]),
        (["a long movie.tif#12", "a long movie.tif#13"], (), ["#12", "#13"]),
        (["treatmentA", "treatmentB", "control"], (), ["treatm…A", "treatm…B", "control"]),
        (["score -1.25", "score -1.75"], (), ["-1.25", "-1.75"]),
        (["Cluster 12 (38)", "Cluster 13 (5)"], (), ["12 (38)", "13 (5)"]),
    ],
)
def test_shortened_names_stay_distinct(names, subtitles, shown):
    assert fit_names(names, len, 8, subtitles) == shown


def test_a_number_is_kept_whole_or_dropped():
    assert truncate_texts(["RMSE 0.0123"], len, 8) == ["R…0.0123"]
    assert truncate_texts(["RMSE 0.0123"], len, 6) == ["RMSE…"]
