"""The network's vectors, their cache, and the weights. These tests use a small network, not the real one."""

import os
import shutil
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.decomposition import PCA

from engine import analyze
from engine.analysis.components.eigenimages import build_gallery
from engine.analysis.options import View
from engine.analysis.quality.duplicates import find_duplicates
from engine.analysis.quality.duplicates.similarity import CERTAIN_SIMILARITY
from engine.analysis.tool import make_figure
from engine.core.files import cache_folder
from engine.core.progress import silent
from engine.errors import Cancelled, InputError, MissingWeightsError
from engine.export.summary import collect_notes
from engine.features.network import cache, weights
from engine.pipeline import analyse, run
from engine.saved.opening import open_source
from engine.saved.writing import save
from engine.settings import Settings, apply_overrides
from main import main
from tests import small_network
from tests.drawn import edited, part, scene, write_scenes


@pytest.fixture
def folder(tmp_path):
    return write_scenes(tmp_path / "set")


def analyse_with_network(source, **settings):
    return analyse(Settings(str(source), features="network", **settings))


def as_input(image):
    return np.asarray(image.convert("RGB").resize((224, 224), Image.BICUBIC)) / 255


def test_vectors_match_the_numpy_reference_and_the_model_is_their_pca(network, tmp_path):
    images = [scene(seed, (300 + 9 * seed, 260)) for seed in range(5)]
    for index, image in enumerate(images):
        image.save(tmp_path / f"{index}.png")
    analysis = analyse_with_network(tmp_path, size="8x8")
    expected = [small_network.vector_of(as_input(one)) for one in images]
    np.testing.assert_allclose(analysis.inputs.pixels, expected, atol=1e-5)
    np.testing.assert_allclose(
        analysis.model.spectrum.eigenvalues, PCA(4).fit(expected).explained_variance_, 1e-3
    )


@pytest.mark.parametrize("kind", ["zip", "tif", "npy", "array"])
def test_the_network_gets_the_original_size_from_every_kind_of_source(network, tmp_path, kind):
    stack = np.array([scene(seed, (240, 230)) for seed in range(4)])
    path = tmp_path / f"set.{kind}"
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for index, pixels in enumerate(stack):
                with archive.open(f"{index}.png", "w") as member:
                    Image.fromarray(pixels).save(member, "png")
    elif kind == "tif":
        tifffile.imwrite(path, stack, photometric="rgb")
    elif kind == "npy":
        np.save(path, stack)
    vectors = analyze(
        stack if kind == "array" else path, features="network", size="9x7", every=2
    ).analysis.inputs
    expected = [small_network.vector_of(as_input(Image.fromarray(one))) for one in stack[::2]]
    np.testing.assert_allclose(vectors.pixels, expected, atol=2e-3)


def test_the_input_follows_the_region_crop_and_grey_settings_without_padding(network, tmp_path):
    images = [scene(0, (600, 300)), scene(1, (600, 300)), scene(2, (300, 600))]
    for index, image in enumerate(images):
        image.save(tmp_path / f"{index}.png")
    for settings, expected in (
        ({"fit": "pad"}, images[2]),
        ({"fit": "crop"}, images[2].crop((0, 225, 300, 375))),
        ({"region": "10,5,40,20"}, images[0].crop((100, 50, 500, 250))),
        ({"color": "gray"}, images[1].convert("L")),
    ):
        network.clear()
        analyse_with_network(tmp_path, size="60x30", **settings)
        assert min(np.abs(seen - as_input(expected)).mean() for seen in network) < 0.008


def test_high_bit_depth_images_are_stretched_and_missing_pixels_filled(network):
    stack = np.array([scene(seed).convert("L") for seed in range(3)], np.float32) * 4 + 1000
    stack[0, :3, :3] = np.nan
    analyze(stack, features="network")
    assert all((seen.min(), seen.max()) == (0, 1) and 0.3 < seen.mean() < 0.7 for seen in network)


def test_only_new_or_changed_images_are_computed(network, folder):
    first = analyse_with_network(folder)
    assert len(network) == 12
    (folder / "a/0.png").rename(folder / "b/renamed.png")
    for settings in ({}, {"labels": "none"}, {"limit": 3}, {"size": "20x31"}):
        analyse_with_network(folder, **settings)
    scene(50).save(folder / "a/new.png")
    scene(51).save(folder / "b/1.png")
    later = analyse_with_network(folder)
    assert len(network) == 14
    np.testing.assert_array_equal(
        later.inputs.pixels[later.files().index("b/renamed.png")], first.inputs.pixels[0]
    )
    cache.clear()
    assert cache.size_in_bytes() == 0 and weights.is_installed()
    np.testing.assert_array_equal(analyse_with_network(folder).inputs.pixels, later.inputs.pixels)
    assert len(network) == 27


def test_cancelling_keeps_the_finished_vectors(network, folder):
    def cancel(stage, done, _total):
        if stage == "Running the network" and done == 7:
            raise Cancelled

    with pytest.raises(Cancelled):
        analyse(Settings(str(folder), features="network"), progress=cancel)
    network.clear()
    analyse_with_network(folder)
    assert len(network) == 5


def test_the_cache_size_is_limited_and_damage_does_not_change_results(network, folder, monkeypatch):
    monkeypatch.setitem(cache.MAX_CACHE_BYTES, "patches", 150_000)
    first = analyse_with_network(folder)
    assert sum(path.stat().st_size for path in cache_folder().glob("network-patches/*/*/*")) <= 150_000
    (cache_folder() / "network-vectors/cache.db").write_bytes(b"not a database" * 100)
    np.testing.assert_array_equal(analyse_with_network(folder).inputs.pixels, first.inputs.pixels)


def test_a_file_that_changes_after_reading_is_refused(network, folder):
    pixels = analyse(Settings(str(folder)))
    time.sleep(0.03)
    scene(99).save(folder / "a/0.png")
    with pytest.raises(InputError, match=r"a/0\.png has changed or gone since it was read"):
        analyse(replace(pixels.settings, features="network"), pixels)
    # A camera with a wrong clock can give a file a time in the future.
    os.utime(folder / "a/0.png", (time.time() + 999,) * 2)
    assert len(analyse_with_network(folder)) == 12


def test_a_saved_analysis_needs_neither_the_network_nor_the_images(network, folder, tmp_path):
    analysis = run(Settings(str(folder), features="network"))
    save(analysis, View(), path := tmp_path / "a.eigenlens")
    shutil.rmtree(cache_folder())
    subset = open_source(str(path), {"limit": 4}).analysis
    np.testing.assert_array_equal(subset.inputs.pixels, analysis.inputs.pixels[subset.rows])
    assert "Defects and edited copies were not looked for" in collect_notes(subset)[-1] and not collect_notes(
        run(Settings(str(folder)))
    )
    save(subset, View(), tmp_path / "b.eigenlens")
    shutil.rmtree(folder)
    opened = open_source(str(path), {}).analysis
    np.testing.assert_array_equal(opened.inputs.pixels, analysis.inputs.pixels)
    assert "need the original images and the network" in make_figure("eigenimages", opened, View()).note
    assert "Nearest" in make_figure("reconstruction", opened, View()).body.row_names


def test_a_heat_map_averages_to_the_patches_share_of_the_score(network, folder):
    analysis = analyse_with_network(folder)
    ends = build_gallery(analysis, View()).extremes
    model = analysis.model
    samples = ends.samples(0)
    assert (samples[0], samples[-1]) == (model.scores[:, 0].argmin(), model.scores[:, 0].argmax())
    half = (analysis.inputs.values(samples) - model.mean)[:, 128:] @ model.axes[0, 128:]
    means = np.array([ends.heat_maps[0, one].mean() for one in samples])
    np.testing.assert_allclose(means / means[0], half / half[0], atol=0.02)


def test_edited_copies_are_certain_and_a_blend_is_not(network, folder):
    random = np.random.default_rng(0)
    for kind in range(4):
        edited(scene(kind), kind, random).save(folder / "ab"[kind % 2] / f"{kind} copy.jpg", quality=90)
    Image.blend(scene(5), scene(77), 0.25).save(folder / "b/alike.png")
    analysis = analyse_with_network(folder)
    found = find_duplicates(analysis, threshold=CERTAIN_SIMILARITY)
    groups = {tuple(sorted(file[2] for file in analysis.files(group.samples))) for group in found.groups}
    assert (
        groups == {(kind, kind) for kind in "0123"} and "mirrored, cropped and brightened" in found.searched
    )
    assert "but not cropped" in find_duplicates(analyse(Settings(str(folder)))).searched


def test_similar_manufactured_parts_are_not_duplicates(network, tmp_path):
    for seed in range(12):
        part(seed)[0].save(tmp_path / f"{seed}.png")
    edited(part(3)[0], 0, np.random.default_rng(0)).save(tmp_path / "copy.png")
    analysis = analyse_with_network(tmp_path)
    assert [analysis.files(one.samples) for one in find_duplicates(analysis).groups] == [
        ["3.png", "copy.png"]
    ]


def test_settings_that_do_not_apply_to_the_network_are_reset_or_refused():
    pixels = Settings(normalize=True, align=True, method="2dpca", k=3)
    assert apply_overrides(pixels, {"features": "network"}) == Settings(features="network")
    for wrong in ({"align": True}, {"method": "2dpca"}):
        with pytest.raises(InputError):
            apply_overrides(Settings(), {"features": "network", **wrong}).check()


def test_nothing_is_downloaded_until_the_user_asks_for_the_network(hub, folder, tmp_path, capsys):
    command = ["analyze", str(folder), "--figures", "none", "--force", "--out", str(tmp_path / "out")]
    assert main([*command, "--recipes"]) == 0 and not hub.requests
    with pytest.raises(MissingWeightsError, match="eigenlens network --download"):
        analyse_with_network(folder)
    for _ in range(2):
        assert main([*command, "--features", "network", "--save", str(tmp_path / "a.eigenlens")]) == 0
    [(path, headers)] = hub.requests
    assert path == f"/facebook/dinov2-small/resolve/{weights.REVISION}/model.safetensors"
    assert not {"authorization", "content-length", "cookie"} & set(map(str.lower, headers))
    assert "(88 MB)" in capsys.readouterr().err and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    shutil.rmtree(cache_folder())
    assert main(["analyze", str(tmp_path / "a.eigenlens"), *command[2:]]) == 0 and len(hub.requests) == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, b"", 0), "answered 404"),
        ((200, b"<html>Log in</html>", 19), "not the file that was expected"),
        ((200, small_network.FILE[:999], len(small_network.FILE)), "Check the connection"),
        ((200, small_network.FILE * 2, 2 * len(small_network.FILE)), "not the file that was expected"),
    ],
    ids=["missing", "another", "cut", "long"],
)
def test_a_broken_download_keeps_nothing_and_says_what_to_do(hub, answer, cause):
    hub.answer = answer
    with pytest.raises(InputError, match=f"(?s){cause}.*--weights DIR"):
        weights.download(silent)
    assert not list(cache_folder().glob("*"))


def test_a_download_shows_progress_and_can_be_cancelled(hub):
    def cancel(_stage, done, total):
        assert total == len(small_network.FILE)
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        weights.download(cancel)
    assert not list(cache_folder().glob("*"))


def test_a_download_can_be_cancelled_while_the_server_is_silent(hub):
    def cancel(*_):
        if hub.requests:
            raise Cancelled

    hub.awake.clear()
    start = time.monotonic()
    with pytest.raises(Cancelled):
        weights.download(cancel)
    assert time.monotonic() - start < 5 and not list(cache_folder().glob("*"))


def test_a_download_resumes_where_the_connection_broke(hub, monkeypatch):
    hub.max_bytes = len(small_network.FILE) // 2 + 1
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", hub.max_bytes)
    reported = []
    weights.download(lambda _stage, done, _total: reported.append(done))
    assert [headers.get("Range") for _, headers in hub.requests] == [None, f"bytes={hub.max_bytes}-"]
    assert weights.verify().read_bytes() == small_network.FILE
    assert hub.max_bytes in reported and reported == sorted(reported)


def test_a_download_sends_no_token_and_no_telemetry(hub, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hf_invented")
    weights.download(silent)
    [(_, headers)] = hub.requests
    headers = {name.lower(): value for name, value in headers.items()}
    # The trace id is a random number that is new for each request.
    assert set(headers) <= {
        "host",
        "accept",
        "accept-encoding",
        "connection",
        "user-agent",
        "x-amzn-trace-id",
    }
    assert ";" not in headers["user-agent"] and not capsys.readouterr().err


def test_weights_can_be_installed_from_a_folder_and_damage_is_noticed(hub, tmp_path, capsys):
    assert (
        main(["network", "--weights", str(tmp_path)]) == 1
        and "has no model.safetensors" in capsys.readouterr().err
    )
    (tmp_path / "model.safetensors").write_bytes(small_network.FILE[:-1] + b"x")
    assert main(["network", "--weights", str(tmp_path)]) == 1 and "is damaged" in capsys.readouterr().err
    (tmp_path / "model.safetensors").write_bytes(small_network.FILE)
    assert main(["network", "--weights", str(tmp_path)]) == 0 and "MB), installed" in capsys.readouterr().out
    weights.path().write_bytes(small_network.FILE[:-1] + b"x")
    with pytest.raises(MissingWeightsError, match="damaged"):
        weights.verify()
    assert not weights.is_installed() and not hub.requests
