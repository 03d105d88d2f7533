"""Where a workspace keeps its files, and the locks that decide who may write the log."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from events.model.errors import BadInput, Failure


class Workspace:
    def __init__(self, root: Path, data: Path | None = None) -> None:
        if not root.is_dir():
            raise BadInput(f"{root} is not a folder.")
        self.root = root = root.resolve()
        self.settings = root / "heartbeat.toml"
        self.vscode_settings = root / ".vscode" / "settings.json"
        self.watchlist = root / "heartbeat.json"
        self.data = data = data or root / ".heartbeat"
        self.log = data / "events.db"
        self.address = data / "address"
        self.token = data / "token"
        self.last_seen = data / "watchlist.seen"  # a digest of heartbeat.json
        self.output = data / "service.log"  # of `heartbeat start`
        self._held: dict[Path, tuple[BaseFileLock, int | None]] = {}

    @contextmanager
    def lock(self, name: str, wait: float = 0) -> Iterator[bool]:
        """Whether the lock was had. The system frees it if the process dies.

        Whoever has the log open holds "log": the service, or a command for one operation. The
        service holds "service" too, which is how a second instance knows not to wait.
        """
        lock = FileLock(path := self.data / f"{name}.lock", thread_local=False)
        had = self._acquire(path, lock, wait)
        try:
            yield had
        finally:
            if had:
                del self._held[path]
                self.hand_back()
            lock.release()

    def hand_back(self) -> None:
        """After a command that was run as root, whose files would lock the service's user out."""
        if sys.platform == "win32" or os.geteuid() != 0:
            return
        with suppress(OSError):
            owner = self.root.stat()
            if owner.st_uid == 0 or self.data.is_symlink():
                return
            for path in (self.data, *self.data.iterdir(), self.watchlist):
                with suppress(OSError):
                    found = path.lstat()
                    # A second name may have been made for a file that is not ours to give away.
                    if found.st_uid == 0 and (path == self.data or found.st_nlink == 1):
                        os.lchown(path, owner.st_uid, owner.st_gid)

    def keep_locks(self) -> bool:
        """Take again each lock whose file was deleted. False while another process has one."""
        for path, (lock, inode) in list(self._held.items()):
            if not lock.is_locked or _inode(path) != inode:
                lock.release()
                if not self._acquire(path, lock, 0):
                    return False
        return True

    def _acquire(self, path: Path, lock: BaseFileLock, wait: float) -> bool:
        try:
            self._create()
            lock.acquire(timeout=wait, poll_interval=0.01)
        except Timeout:
            return False
        except OSError as error:
            raise Failure(f"Cannot write in {self.data}: {error.strerror}.") from None
        self._held[path] = lock, _inode(path)
        return True

    def is_set_up(self) -> bool:
        files = (self.data, self.settings, self.watchlist)
        if any(map(Path.exists, files)):
            return True
        from heartbeat.workspace.settings.sources import read_text

        return "abapfs" in read_text(self.vscode_settings)

    def publish(self, address: str) -> None:
        """Tell commands where the API is. They never see half of it."""
        (partial := self.address.with_suffix(".new")).write_text(address)
        partial.replace(self.address)

    def ensure_token(self) -> str:
        """The API's token. It lasts until its file is deleted, so that scripts can keep it."""
        if not (self.token.exists() and self.token.read_text().strip()):
            self.write_private(self.token, secrets.token_urlsafe(32))
        return self.token.read_text().strip()

    def write_private(self, path: Path, text: str) -> None:
        self._create()
        path.touch(0o600)
        path.write_text(text, encoding="utf-8")
        self.hand_back()

    def _create(self) -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        # A full disk leaves it empty, and git would then take the token.
        if not ((ignore := self.data / ".gitignore").exists() and ignore.stat().st_size):
            ignore.write_text("*\n")


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None
