"""Images and federated averaging."""

from pathlib import Path

import numpy as np
import pytest
import tacit
from conftest import Command
from safetensors.numpy import load_file, save_file


@pytest.mark.parametrize(("dtype", "shape"), [(np.uint8, (9, 14, 3)), (np.uint16, (9, 14)), (np.int16, (9, 14, 1))])
def test_a_filter_is_the_plain_one(dtype: type[np.integer], shape: tuple[int, ...]) -> None:
    limits = np.iinfo(dtype)
    image = np.random.default_rng(2).integers(limits.min, limits.max, shape, dtype)[::-1]
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)][: image.ndim], mode="edge")
    mean = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1)).mean(axis=(-1, -2))
    want = (mean + 20).round().clip(limits.min, limits.max).astype(dtype)
    np.testing.assert_array_equal(tacit.filter_image(image, "mean:3", "brightness:20"), want, strict=True)


def test_grey_keeps_alpha_and_bad_images_are_refused() -> None:
    image = np.full((2, 3, 4), [90, 90, 90, 7], np.uint8)
    np.testing.assert_array_equal(tacit.filter_image(image, "gray"), image[..., 2:], strict=True)
    with pytest.raises(TypeError, match="uint8"):
        tacit.filter_image(image / 255, "invert")
    with pytest.raises(ValueError, match="shape"):
        tacit.filter_image(np.zeros((3, 8, 8), np.uint8), "invert")
    with pytest.raises(ValueError, match="blur"):
        tacit.filter_image(image, "blur")


def weights(seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    return {
        "kernel": random.normal(size=(70, 90)).astype(np.float32).T,
        "bias": random.normal(size=3),
        "steps": np.array(400 * seed),
        "mask": np.array([True, False]),
        "none": np.zeros((0, 2), np.float16),
    }


def test_sites_may_mix_python_and_the_command(command: Command, tmp_path: Path) -> None:
    folder, ours, theirs = tmp_path / "keys", weights(1), weights(2)
    command("keygen", "--for", "fed", "--out", folder)
    keys = tacit.Keys.load(folder)
    save_file({name: array.copy() for name, array in theirs.items()}, tmp_path / "site.safetensors")
    command(
        "fed", "encrypt", tmp_path / "site.safetensors", "--keys", folder, "--samples", 100, "--out", tmp_path / "b"
    )

    total = tacit.fed.aggregate([tacit.fed.encrypt(ours, keys.public, samples=300), tmp_path / "b"])
    (tmp_path / "sum").write_bytes(total)
    command("fed", "decrypt", tmp_path / "sum", "--keys", folder, "--out", tmp_path / "mean.safetensors")
    for mean in [tacit.fed.decrypt(total, keys), load_file(tmp_path / "mean.safetensors")]:
        assert mean.keys() == ours.keys()
        for name, got in mean.items():
            assert (got.dtype, got.shape) == (ours[name].dtype, ours[name].shape)
            np.testing.assert_allclose(got, 0.75 * ours[name] + 0.25 * theirs[name], atol=1e-5)


def test_the_mean_keeps_its_order_and_shows_no_noise() -> None:
    keys = tacit.Keys.for_averaging(weight_range=100)
    model = {name: np.random.default_rng(0).normal(size=500) for name in ["layer2", "layer10", "head"]}
    first, second = (
        tacit.fed.decrypt(tacit.fed.aggregate(tacit.fed.encrypt(model, keys.public, samples=n) for n in (1, 20)), keys)
        for _ in range(2)
    )
    assert list(first) == list(model)
    np.testing.assert_array_equal(list(first.values()), list(second.values()))


def test_bad_updates_are_refused(keys: tacit.Keys, tmp_path: Path) -> None:
    public = tacit.Keys.for_averaging().public
    update = tacit.fed.encrypt({"w": [1.0]}, public, samples=1)
    with pytest.raises(ValueError, match="update 1: repeats"):
        tacit.fed.aggregate([update, update])
    with pytest.raises(FileNotFoundError):
        tacit.fed.aggregate([update, tmp_path / "absent"])
    with pytest.raises(ValueError, match="made under key"):
        tacit.fed.decrypt(update, keys)
    with pytest.raises(ValueError, match="raise weight_range"):
        tacit.fed.encrypt({"w": [1e6]}, public, samples=1)
    with pytest.raises(ValueError, match="for_averaging"):
        tacit.fed.encrypt({"w": [1.0]}, keys.public, samples=1)


def test_a_list_comes_back_as_a_list_with_gaps_for_what_was_left_out() -> None:
    keys = tacit.Keys.for_averaging()
    model = [np.full(2, at, ">f4") for at in range(12)]
    model[3] = np.array([-np.inf])
    mean = tacit.fed.decrypt(tacit.fed.encrypt(model, keys, samples=2, exclude=[3]), keys)
    assert [None if array is None else array[0] for array in mean] == [0, 1, 2, None, *range(4, 12)]
    assert mean[0].dtype == np.float32 and mean[0].flags.writeable
    assert list(tacit.fed.decrypt(tacit.fed.encrypt({"0": [1.0]}, keys, samples=1), keys)) == ["0"]
    with pytest.raises(ValueError, match="pass exclude="):
        tacit.fed.encrypt(model, keys, samples=2)
    with pytest.raises(ValueError, match="no tensor '12'"):
        tacit.fed.encrypt(model, keys, samples=2, exclude=[12])
    with pytest.raises(TypeError, match="put it in a list"):
        tacit.fed.encrypt(np.zeros((2, 2)), keys, samples=2)


def test_a_round_of_named_sites_is_added_to_a_file(tmp_path: Path) -> None:
    keys, out = tacit.Keys.for_averaging(min_sites=2), tmp_path / "sum"

    def update(site: str, key: tacit.Keys | tacit.PublicKeys, round: int = 7) -> bytes:
        model = {"w": np.full(50_000, len(site), np.float32), "h.0.mask": [-np.inf]}
        return tacit.fed.encrypt(model, key, samples=5, round=round, site=site, exclude="*.mask")

    north, west = update("north", keys), update("west", keys.public)
    assert 2 * len(north) < len(west)
    for other, cause in [(update("west", keys, 6), "round 6"), (update("north", keys), 'site "north"')]:
        with pytest.raises(ValueError, match=cause):
            tacit.fed.aggregate([north, other], out=out)
    with pytest.raises(FileNotFoundError):
        tacit.fed.aggregate([north, west, tmp_path / "absent"], out=out)
    assert not out.exists()
    tacit.fed.aggregate([north, west], out=out)
    np.testing.assert_equal(tacit.fed.decrypt(out, keys, round=7), {"w": np.full(50_000, 4.5)})
    with pytest.raises(ValueError, match="not of round 8"):
        tacit.fed.decrypt(out, keys, round=8)
    with pytest.raises(ValueError, match="1 of the 2 sites"):
        tacit.fed.decrypt(north, keys)


def test_bfloat16_becomes_float32(command: Command, tmp_path: Path) -> None:
    keys, header = tacit.Keys.for_averaging(), b'{"w":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}}'
    keys.save(tmp_path / "keys")
    (tmp_path / "model").write_bytes(len(header).to_bytes(8, "little") + header + bytes.fromhex("c03f20c1"))
    command("fed", "encrypt", tmp_path / "model", "--keys", tmp_path / "keys", "--samples", 1, "--out", tmp_path / "u")
    np.testing.assert_array_equal(tacit.fed.decrypt(tmp_path / "u", keys)["w"], np.float32([1.5, -10]), strict=True)
