"""Choosing an archive, and the checks that it must pass."""

from pathlib import Path
from typing import NamedTuple

from retain.archive import run_size, volumes
from retain.archive.runs import Archive
from retain.archive.volumes import Volume
from retain.base import fs, own_folders, room, shell, units
from retain.base.config import Config
from retain.base.errors import ArchiveAbsentError, RetainError
from retain.base.names import fold_widely, looks_remote
from retain.sessions.agent_folder import AgentFolder
from retain.sessions.folder_contents import FolderContents
from retain.sessions.scan import is_utf8

_MOST_SUGGESTIONS = 5  # drives
WSL_KEEPS_SPACE = "WSL's virtual disk does not shrink by itself, so space is freed inside WSL, and not for Windows."


class ArchiveChoice(NamedTuple):
    """As given on the command line."""

    archive: Path | None = None
    compress: bool | None = None
    allow_same_volume: bool = False
    allow_volatile: bool = False
    allow_write_back: bool = False


class Destination(NamedTuple):
    archive: Archive
    compress: bool
    allow_same_volume: bool
    allow_volatile: bool
    allow_write_back: bool
    volume: Volume
    same_volume: bool
    is_new: bool

    def is_as_in(self, settings: Config) -> bool:
        own = self.compress, self.allow_same_volume, self.allow_volatile, self.allow_write_back
        saved = settings.compress, settings.allow_same_volume, settings.allow_volatile, settings.allow_write_back
        return bool(settings.archive) and self.archive.root == fs.real(settings.archive or "") and own == saved

    @property
    def flags(self) -> list[str]:
        flags = ["--archive", str(self.archive.root), "--compress" if self.compress else "--no-compress"]
        if self.same_volume:
            flags.append("--allow-same-volume")
        if self.volume.volatile:
            flags.append("--allow-volatile")
        if self.volume.write_back:
            flags.append("--allow-write-back")
        return flags


class Offer(NamedTuple):
    """A place to suggest for the archive."""

    choice: ArchiveChoice  # as `choose` takes it
    mount: str
    free: int
    second_disk: bool | None  # None if it is not known
    caveat: str | None  # whole sentences
    needs_a_choice: bool = False  # it is removable or not private, and so is never the default

    @property
    def archive(self) -> Path:
        assert self.choice.archive
        return self.choice.archive

    @property
    def flags(self) -> list[str]:
        """What `init` needs besides --archive."""
        return ["--compress", "--allow-same-volume"] if self.choice.allow_same_volume else []


def configured(folder: AgentFolder) -> Archive | None:
    root = folder.archive_root
    return Archive(root) if root else None


def refuse_a_remote(chosen: Path | None) -> None:
    if chosen and looks_remote(str(chosen)) and not fs.exists(chosen):
        raise RetainError(
            "An archive is a folder on a drive or a share, since files are read back from it before they are removed. "
            "Nothing was changed.\nFor S3, SFTP or a cloud drive, make a remote with `rclone config`, and send the "
            "archive there:\n  retain init --replica REMOTE"
        )


def choose(folder: AgentFolder, choice: ArchiveChoice, retry: list[str]) -> Destination | None:
    """`retry` is the user's command, less its archive options."""
    refuse_a_remote(choice.archive)
    usual = configured(folder)
    archive = Archive(fs.real(choice.archive)) if choice.archive else usual
    if not archive:
        return None
    if not is_utf8(str(archive.root)):
        raise RetainError(f"The path {archive.root} is not UTF-8, so no record could name it. Choose another folder.")
    is_usual = usual is not None and usual.root == archive.root
    is_new = not is_usual and not archive.exists
    if not is_new:
        archive.require()
    elif not fs.is_folder(archive.root.parent):
        raise ArchiveAbsentError(
            f"The folder {archive.root.parent} is not there, so the archive cannot be made in it. Nothing was changed."
            "\nConnect the drive, or create that folder first."
        )
    elif fs.exists(archive.root) and not fs.is_folder(archive.root):
        raise RetainError(f"{archive.root} is not a folder. Choose a folder for the archive.")
    if any(_is_inside(archive.root, root) for root in folder.tree.roots.values()):
        raise RetainError(f"The archive {archive.root} is inside {folder.root}. Choose a folder outside it.")
    if _is_inside(folder.root, archive.root / "runs"):
        raise RetainError(f"{folder.root} is inside the archive. Choose the agent's own folder with --claude-dir.")
    volume = volumes.of(archive.root)
    found = Destination(
        archive,
        folder.config.compress if choice.compress is None else choice.compress,
        choice.allow_same_volume or (is_usual and folder.config.allow_same_volume),
        choice.allow_volatile or (is_usual and folder.config.allow_volatile),
        choice.allow_write_back or (is_usual and folder.config.allow_write_back),
        volume,
        volumes.same(volume, volumes.of(folder.tree.projects)),
        is_new,
    )
    if volume.volatile and not found.allow_volatile:
        raise RetainError(
            f"The archive {archive.root} is on a RAM disk ({volume.kind}), which a restart empties. Nothing was "
            "changed.\nChoose a folder on a drive. For a trial, add --allow-volatile."
        )
    if volume.write_back and not found.allow_write_back:
        raise RetainError(
            f"The archive {archive.root} is on a mount with a write-back cache ({volume.cloud or volume.kind}). "
            "A file would be unlinked while its only copy waits there to be uploaded. Nothing was changed.\n"
            "Choose a folder on a drive or a network share. To accept the risk, add --allow-write-back. "
            "For a schedule, give that flag to `retain init`, and then run `retain schedule install`."
        )
    if found.same_volume and not found.allow_same_volume:
        raise RetainError(
            f"The archive {archive.root} is on the same volume as {folder.root}, so a plain move would free 0 B. "
            "Nothing was changed.\nChoose a folder on another drive. With only one drive, compression does free space:"
            f"\n  {shell.command('retain', *retry, *found._replace(compress=True).flags)}"
        )
    return found


def check_apart(destination: Destination, found: FolderContents) -> None:
    for store in found.protected:
        if _is_inside(destination.archive.root, fs.real(store)):
            raise RetainError(
                f"The archive {destination.archive.root} is inside {store}, which holds knowledge. "
                "Choose a folder outside it."
            )


def offers(folder: AgentFolder) -> list[Offer]:
    """The places to suggest: the other drives, roomiest first, and always last the one-disk way."""
    source = volumes.of(folder.tree.projects)
    found = []
    for volume in volumes.others(source)[:_MOST_SUGGESTIONS]:
        second_disk = volumes.on_another_disk(source, volume)
        caveat = None
        if volumes.is_wsl_disk(source) and not second_disk:
            caveat = f"{WSL_KEEPS_SPACE} This may also be the drive that holds that disk."
        elif second_disk is False:
            caveat = "It is on the same disk, so it would not outlive that disk."
        risks = risks_of(volume)
        caveat = " ".join(filter(None, [caveat, *risks])) or None
        choice = ArchiveChoice(Path(volume.mount, "retain-archive"))
        found.append(Offer(choice, volume.mount, volume.free, second_disk, caveat, needs_a_choice=bool(risks)))
    home = volumes.of(Path.home())
    choice = ArchiveChoice(Path.home() / "retain-archive", compress=True, allow_same_volume=True)
    caveat = WSL_KEEPS_SPACE if volumes.is_wsl_disk(source) else None
    return [*found, Offer(choice, home.mount, home.free, volumes.on_another_disk(source, home), caveat)]


def risks_of(volume: Volume) -> list[str]:
    risks = []
    if volume.is_removable:
        risks.append("It is removable: while it is away, nothing is copied, and no archived session can be resumed.")
    if not volume.keeps_owners:
        kind = f" ({volume.kind})" if volume.kind else ""
        risks.append(f"retain cannot keep files private there{kind}, so anyone with access can read your sessions.")
    return risks


def suggestions(folder: AgentFolder) -> list[str]:
    """Ready `init` commands, each under a line that says where it leads."""
    *drives, one_disk = offers(folder)
    lines = []
    for offer in drives:
        lines += _suggestion(folder, f"On {offer.mount} ({units.size(offer.free)} free):", offer)
    heading = "Or on this drive, compressed:" if drives else "No other drive is mounted. On this drive, compressed:"
    return lines + _suggestion(folder, heading, one_disk)


def _suggestion(folder: AgentFolder, heading: str, offer: Offer) -> list[str]:
    # With no room even for the configuration, only an apply can work.
    verb = "init" if room.free_at(own_folders.config_dir()) >= run_size.OPENING else "apply"
    command = shell.command("retain", verb, *folder.flags, "--archive", offer.archive, *offer.flags)
    lines = [heading, f"  {command}"]
    return [*lines, offer.caveat] if offer.caveat else lines


def _is_inside(path: Path, folder: Path) -> bool:
    inner, outer = fold_widely(path.as_posix()), fold_widely(folder.as_posix())
    return f"{inner}/".startswith(outer.rstrip("/") + "/")
