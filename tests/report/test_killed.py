"""What a run that is killed outright leaves, and what the next one makes of it."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from acjax.errors import InputError
from acjax.report.folder import check_folder, is_whole, publishing, write_manifest
from tests.report.test_outputs import contents, publish


def after_each_rename(home, monkeypatch, work):
    """Copies of `home` as a kill would leave it before and after each rename that `work` makes."""
    copies, real = [], Path.replace

    def replace(source, target):
        copies.append(shutil.copytree(home, home.with_name(f"copy{len(copies)}")))
        real(source, target)
        copies.append(shutil.copytree(home, home.with_name(f"copy{len(copies)}")))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        work()
    return copies


def test_the_next_run_finishes_the_renames(tmp_path, monkeypatch):
    folder = tmp_path / "out"
    publish(folder, a="1", b="1", z="1")
    (folder / "notes").write_text("mine")
    copies = after_each_rename(folder, monkeypatch, lambda: publish(folder, a="2", z="2"))
    assert len(copies) == 14
    for copy in copies:
        texts = {(copy / name).read_text() for name in "abz" if (copy / name).exists()}
        assert len(texts) < 2  # two runs are never mixed
        assert is_whole(copy, "run.json") or not (copy / "run.json").exists()
        check_folder(copy, "run.json", "abz")
        assert contents(copy) == contents(folder)


def test_a_subfolder_whose_run_was_killed_goes_with_the_rest(tmp_path, monkeypatch):
    folder = tmp_path / "out"
    publish(folder / "take", a="1")
    with publishing(folder, "run.json") as staging:
        write_manifest(staging, "run.json", {}, ["take"])
    for copy in after_each_rename(folder, monkeypatch, lambda: publish(folder / "take", a="2")):
        publish(copy, b="1")
        assert sorted(contents(copy)) == ["b", "run.json"]


def test_a_new_folder_appears_whole(tmp_path, monkeypatch):
    home = tmp_path / "home"
    before, after = after_each_rename(home, monkeypatch, lambda: publish(home / "out", a="1"))
    assert not (before / "out").exists() and is_whole(after / "out", "run.json")
    for copy in (before, after):
        publish(copy / "out", a="1")
        assert contents(copy) == contents(home)


def test_a_file_edited_after_the_kill_is_kept(tmp_path, monkeypatch):
    folder = tmp_path / "out"
    publish(folder, a="1")
    copy, *_ = after_each_rename(folder, monkeypatch, lambda: publish(folder, a="2"))
    (copy / "a").write_text("edited")
    with pytest.raises(InputError, match="a was not written by acjax"):
        publish(copy, a="3")
    assert (copy / "a").read_text() == "edited"


def test_a_journal_cannot_reach_outside_its_folder(tmp_path):
    publish(tmp_path, a="1")
    hashes = {"../a": json.loads((tmp_path / "run.json").read_text())["files"]["a"]}
    scratch = tmp_path / "out/.acjax-0123456789ab"
    scratch.mkdir(parents=True)
    (scratch / "journal.json").write_text(json.dumps({"old": hashes, "new": []}))
    publish(tmp_path / "out", b="2")
    assert (tmp_path / "a").read_text() == "1" and not scratch.exists()


@pytest.mark.parametrize("other", ["first", "second"])
def test_a_run_that_is_still_going_is_not_cleared_away(other, tmp_path):
    with publishing(tmp_path / "first", "run.json") as staging:
        (staging / "a").write_text("1")
        publish(tmp_path / other, a="2")
        write_manifest(staging, "run.json", {})
    assert (tmp_path / "first/a").read_text() == "1" and is_whole(tmp_path / "first", "run.json")
    assert not list(tmp_path.rglob(".*"))


def test_results_are_made_with_the_access_of_any_other_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with publishing(tmp_path / "out", "run.json") as staging:
        folders = (staging, staging.parent, tmp_path / "plain")
        assert len({stat.S_IMODE(folder.stat().st_mode) for folder in folders}) == 1
