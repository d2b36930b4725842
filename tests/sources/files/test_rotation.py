"""The rotation matrix. Each text in `streams.texts` arrived under one identity, without gaps."""

import os
import shutil

import pytest
from msgspec.structs import replace

from ascendlog.pipeline.sources.files import logfile
from tests.support.files import append, compress, copytruncate, numbered

HEADER = numbered(0, 30)
OLD, UNREAD, NEW = HEADER + numbered(100, 20), numbered(200, 5), HEADER + numbered(300, 60)
TRACEBACK = b"Traceback (most recent call last):\nImportError: no torch_npu\n"


@pytest.fixture(params=["running", "idle", "stopped"])
def pause(request):
    """What the follower is doing when the rotation happens."""
    return {
        "running": lambda follower: follower.read(),
        "idle": lambda follower: follower.settle(),
        "stopped": lambda follower: (follower.read(), follower.restart()),
    }[request.param]


@pytest.fixture(params=["folder", "file"])
def follower(request, log, follow, pause):
    append(log, OLD)
    follower = follow(log.parent if request.param == "folder" else log)
    pause(follower)
    return follower


def assert_arrived_once(follower, *texts):
    follower.settle()
    assert follower.streams.texts == sorted(texts)
    assert follower.streams.resent_bytes == 0


def test_rename_with_a_late_writer(log, follower):
    with log.open("ab", buffering=0) as writer:
        log.rename(log.with_name("app.log.1"))
        append(log, NEW)
        follower.read()
        writer.write(UNREAD)

    assert_arrived_once(follower, OLD + UNREAD, NEW)


def test_copytruncate_regrown_past_the_old_offset(log, follower):
    append(log, UNREAD)
    copytruncate(log, log.with_name("app.log.1"))
    append(log, NEW)

    assert_arrived_once(follower, OLD + UNREAD, NEW)


def test_copy_seen_before_the_truncation(log, follower):
    shutil.copyfile(log, log.with_name("app.log.1"))
    follower.read()
    append(log, UNREAD)  # so this is in no copy, and the copy is shorter than what was read
    follower.read()
    os.truncate(log, 0)
    append(log, NEW)

    assert_arrived_once(follower, OLD + UNREAD, NEW)


@pytest.mark.parametrize("rotate", [os.rename, copytruncate])
def test_gzipped_rotated_copy_is_not_new(log, follower, rotate):
    append(log, UNREAD)
    rotate(log, log.with_name("app.log.1"))
    compress(log.with_name("app.log.1"))
    append(log, NEW)

    assert_arrived_once(follower, OLD + UNREAD, NEW)


def test_archive_seen_half_written_and_beside_its_original(log, follower):
    rotated = log.rename(log.with_name("app.log.1"))
    packed = compress(rotated, keep=True)
    whole = packed.read_bytes()
    packed.write_bytes(whole[:200])
    follower.settle()
    append(packed, whole[200:])
    follower.settle()
    rotated.unlink()

    assert_arrived_once(follower, OLD)
    assert follower.source.status().unreadable == 0


def test_truncation_under_a_writer_that_keeps_its_offset(log, follower):
    with log.open("r+b", buffering=0) as writer:
        writer.seek(0, os.SEEK_END)
        copytruncate(log, log.with_name("app.log.1"))
        writer.write(NEW)

    assert_arrived_once(follower, OLD, NEW)


@pytest.mark.parametrize("generations", [True, False])
def test_new_file_on_the_same_inode_and_header(log, follow, pause, generations, monkeypatch):
    if not generations:
        monkeypatch.setattr(logfile, "_generation", lambda descriptor: 0)
    append(log, OLD)
    follower = follow(log.parent)
    pause(follower)

    log.unlink()  # ext4 and XFS hand the inode straight out again
    append(log, NEW)

    assert_arrived_once(follower, OLD, NEW)


def test_file_replaced_by_a_longer_copy_as_rsync_does(log, follower):
    draft = log.with_name(".app.log.Xy12")
    append(draft, OLD + UNREAD)
    follower.read()
    draft.rename(log)

    assert_arrived_once(follower, OLD + UNREAD)


def test_two_rotations_while_stopped(log, follow):
    append(log, OLD)
    follower = follow(log.parent)
    follower.read()
    follower.restart()

    append(log, UNREAD)
    copytruncate(log, log.with_name("app.log.2"))
    append(log, HEADER + b"short-lived\n")
    copytruncate(log, log.with_name("app.log.1"))
    compress(log.with_name("app.log.2"))
    append(log, NEW)

    assert_arrived_once(follower, OLD + UNREAD, HEADER + b"short-lived\n", NEW)


def test_copytruncate_and_a_rename_while_stopped(log, follow):
    append(log, OLD)
    follower = follow(log.parent)
    follower.read()
    follower.restart()

    copytruncate(log, log.with_name("app.log.1"))
    append(log, NEW)
    log.rename(log.with_name("app.log.2"))

    assert_arrived_once(follower, OLD, NEW)


def test_copy_of_a_file_whose_first_line_came_in_two_pieces(log, follow):
    append(log, OLD[:30])
    follower = follow(log.parent)
    follower.settle()
    append(log, OLD[30:])
    copytruncate(log, log.with_name("app.log.1"))

    assert_arrived_once(follower, OLD)


def test_older_archive_that_begins_alike_is_not_taken_for_a_copy(log, follow):
    append(log.with_name("app.log.1"), HEADER + UNREAD)
    os.utime(compress(log.with_name("app.log.1")), (1, 1))
    append(log, OLD)
    follower = follow(log.parent)
    follower.read()  # the archive waits for a second of stillness
    os.truncate(log, 0)

    assert_arrived_once(follower, HEADER + UNREAD, OLD)


def test_late_writer_to_a_file_moved_out_of_the_folder(tmp_path, follow):
    log = tmp_path / "logs/app.log"
    append(log, OLD)
    follower = follow(log.parent)
    follower.read()

    moved = log.rename(tmp_path / "app.log.1")
    follower.read()
    append(moved, UNREAD)

    assert_arrived_once(follower, OLD + UNREAD)


@pytest.mark.parametrize("clear", [os.unlink, lambda log: os.truncate(log, 0)])
def test_job_that_fails_again_in_the_same_words_counts_again(log, follow, clear):
    follower = follow(log.parent)
    for _ in range(3):
        append(log, TRACEBACK)
        follower.settle()
        clear(log)
        follower.settle()

    assert_arrived_once(follower, TRACEBACK, TRACEBACK, TRACEBACK)


def test_equal_output_of_numbered_workers_stays_apart(tmp_path, follow):
    follower = follow(tmp_path)
    for name in ("out", "out.1", "out.2"):
        append(tmp_path / name, TRACEBACK)
        follower.settle()
    (tmp_path / "out.1").unlink()
    append(tmp_path / "out.3", TRACEBACK)

    assert_arrived_once(follower, *[TRACEBACK] * 4)


def test_disk_with_another_device_number_after_a_reboot(log, follow):
    append(log, TRACEBACK)
    follower = follow(log.parent)
    follower.read()
    follower.save()
    follower.positions = {row: replace(at, device=999) for row, at in follower.positions.items()}
    follower.restart()
    append(log, UNREAD)

    assert_arrived_once(follower, TRACEBACK + UNREAD)


def test_old_gz_that_took_a_deleted_files_inode_keeps_its_identity_after_a_kill(log, follow):
    append(log, TRACEBACK)
    os.utime(log, (1, 1))
    compress(log)
    follower = follow(log.parent)
    follower.settle()
    ((row, packed),) = follower.positions.items()
    follower.positions[row + 1] = replace(
        packed, path=b"/deleted.log", identity="other", head=0, modified_ns=packed.modified_ns + 1
    )

    follower.restart(saved=False)
    follower.settle()

    assert follower.streams.texts == [TRACEBACK]
