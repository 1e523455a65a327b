"""The database, the broker and the image storage."""

import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from psutil import disk_partitions
from rich.filesize import decimal

from study.common import sql
from study.common.database import refuse_newer
from study.errors import UserError
from study.media import storage as files
from study.models import Image
from study.server import serving
from study.server.doctor import Finding, first_line

LOW_SPACE_BYTES = 10**9
SPARE_CONNECTIONS = 15  # For the background process, a few workers and commands.
NETWORK_DISKS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse.sshfs")


def has_tables() -> bool:
    """Whether the other checks can ask the database. If they cannot, `database` has said why."""
    try:
        return Image._meta.db_table in connection.introspection.table_names()
    except DatabaseError:
        return False


def database() -> Iterator[Finding]:
    embedded = connection.vendor == "sqlite"
    try:
        executor = MigrationExecutor(connection)
        refuse_newer(executor)
        yield from _sqlite() if embedded else _postgres()
    except UserError as error:
        yield Finding("failure", str(error), "Install the release that last opened it, or a later one.")
    except DatabaseError as error:
        fix = (
            f"Check the permissions of {connection.settings_dict['NAME']}. If it is damaged, use `diptych restore`."
            if embedded
            else "Start PostgreSQL, and check the host, port, user, password and database name in DATABASE_URL."
        )
        yield Finding("failure", f"The database cannot be used: {first_line(error)}.", fix)
    else:
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            yield Finding("ok", "The next command will set up or update its tables.")


def _sqlite() -> Iterator[Finding]:
    path = Path(connection.settings_dict["NAME"]).resolve()
    health = sql.run("PRAGMA quick_check(1)").fetchone()[0]
    if health != "ok":
        raise DatabaseError(health.splitlines()[-1])
    if not os.access(path, os.W_OK):
        raise DatabaseError("it is read-only")
    yield Finding("ok", f"SQLite, in {path}.")
    disks = [disk for disk in disk_partitions(all=True) if path.is_relative_to(disk.mountpoint)]
    kind = max(disks, key=lambda disk: len(disk.mountpoint)).fstype if disks else ""
    if kind.startswith(NETWORK_DISKS):
        message = f"The database is on a network disk ({kind}), where using it from two machines would damage it."
        yield Finding("warning", message, "Point DIPTYCH_HOME at a local disk, or set DATABASE_URL to PostgreSQL.")


def _postgres() -> Iterator[Finding]:
    def setting(name: str) -> str:
        return sql.run("SELECT current_setting(%s)", [name]).fetchone()[0]

    yield Finding(
        "ok", f"PostgreSQL {setting('server_version').split()[0]}, database {connection.settings_dict['NAME']}."
    )
    for name in ("fsync", "synchronous_commit"):
        if setting(name) == "off":
            message = f"PostgreSQL's {name} is off, so a crash can lose votes that were acknowledged."
            yield Finding("failure", message, f"Set {name} = on for this server, database and user.")
    if setting("transaction_read_only") == "on":
        yield Finding("failure", "The database is read-only.", "Point DATABASE_URL at the primary server.")
    needed = serving.default_workers() * serving.CONNECTIONS + SPARE_CONNECTIONS
    allowed = int(setting("max_connections"))
    if allowed < needed:
        message = f"PostgreSQL allows {allowed} connections, and a busy server on this machine may need {needed}."
        yield Finding("warning", message, f"Raise max_connections to {needed}, or serve with fewer --workers.")


def broker() -> Iterator[Finding]:
    if not settings.BROKER_URL:
        yield Finding("ok", "Embedded: Diptych starts a worker when there is work.")
        return
    from study.workers.celery import app

    try:
        with app.connection_for_write(connect_timeout=5) as link:
            link.ensure_connection(max_retries=0)
            yield Finding("ok", f"{link.as_uri()} answers.")
    except Exception as error:  # Each transport has its own errors, and a mistyped address raises yet others.
        fix = "Start Redis, and check that CELERY_BROKER_URL looks like redis://:password@host:6379/0."
        yield Finding("failure", f"The broker cannot be used: {first_line(error)}.", fix)


def storage() -> Iterator[Finding]:
    options = settings.STORAGES["default"]["OPTIONS"]
    folder = options.get("location")
    probe = f"doctor-{secrets.token_hex(8)}"
    try:
        files.write(probe, probe.encode())
        files.read(probe)
        default_storage.delete(probe)
    except (OSError, ValueError) as error:
        fix = (
            f"Make room in {folder}, and let this user write there."
            if folder
            else "Check DIPTYCH_S3_BUCKET, DIPTYCH_S3_ENDPOINT, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. "
            "The key must be allowed to list, read, write and delete."
        )
        yield Finding("failure", f"Images cannot be stored. {first_line(error)}.", fix)
        return
    yield _space(folder) if folder else Finding("ok", f"Images are in the bucket “{options['bucket_name']}”.")
    ends = {Image.objects.first(), Image.objects.last()} if has_tables() else set()
    lost = [image.path for image in ends if image and not default_storage.exists(image.path)]
    if lost:
        fix = "Give every machine the same DIPTYCH_S3_BUCKET, or the same DIPTYCH_HOME on a shared disk."
        yield Finding("failure", f"The database knows of images that are not there, such as {lost[0]}.", fix)


def _space(folder: Path) -> Finding:
    free = shutil.disk_usage(folder).free
    message = f"Images are in {folder}, with {decimal(free)} free."
    if free < LOW_SPACE_BYTES:
        return Finding("warning", message, "Make room, or move DIPTYCH_HOME to a larger disk.")
    return Finding("ok", message)
