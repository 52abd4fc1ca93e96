"""File permissions, which replaced output carries over so that it is never more accessible."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

_LINUX_ACL_NAMES = ("system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl")


class Permissions(NamedTuple):
    mode: int
    owner: Any  # an id on this machine, or a name on a cluster
    group: Any
    acl: Any = ()  # in the file system's own representation; false if there is none

    def restrict_to_owner(self) -> Permissions:
        return self._replace(mode=self.mode & 0o700, acl=())


def intersect_permissions(all_permissions: Iterable[Permissions]) -> Permissions | None:
    """Return permissions that grant nothing that one of `all_permissions` denies, or None if empty.

    >>> oct(intersect_permissions([Permissions(0o664, 1, 1), Permissions(0o640, 1, 1)]).mode)
    '0o640'
    >>> oct(intersect_permissions([Permissions(0o640, 1, 1), Permissions(0o640, 1, 2)]).mode)
    '0o600'
    """
    distinct = sorted(set(all_permissions), key=repr)
    if not distinct:
        return None
    mode = distinct[0].mode
    for permissions in distinct:
        mode &= permissions.mode
    intersection = distinct[0]._replace(mode=mode)
    if len({(permissions.group, permissions.acl) for permissions in distinct}) > 1:
        return intersection.restrict_to_owner()
    return intersection


def read_permissions(path: str) -> Permissions:
    """Return the mode, owner, group and ACL of the local `path`."""
    status = os.stat(path)
    acl = tuple((name, os.getxattr(path, name)) for name in sorted(_list_acl_names(path)))
    return Permissions(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl)


def apply_permissions(path: str, permissions: Permissions) -> None:
    """Set `permissions` on the local `path`, or only the owner's if the group cannot be set."""
    for owner in (-1, permissions.owner):  # only root may change the owner
        with suppress(OSError):
            os.chown(path, owner, permissions.group)
    if os.stat(path).st_gid != permissions.group:
        permissions = permissions.restrict_to_owner()
    for name in _list_acl_names(path):
        if name.startswith("system.posix"):  # inherited from the parent; an NFS ACL is permanent
            os.removexattr(path, name)
    for name, value in permissions.acl:
        os.setxattr(path, name, value)
    if stat.S_IMODE(os.stat(path).st_mode) != permissions.mode:
        os.chmod(path, permissions.mode)


def _list_acl_names(path: str) -> list[str]:
    with suppress(OSError, AttributeError):  # only Linux has these, and not on every file system
        return [name for name in os.listxattr(path) if name in _LINUX_ACL_NAMES]
    return []
