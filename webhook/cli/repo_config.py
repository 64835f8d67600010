"""Finds a repository's own config, in the working tree and in the base revision."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from webhook.cli.config import MAX_CONFIG, load_config, parse_config
from webhook.cli.state import config_for
from webhook.files.text import STDIN, decode_text, read_bytes
from webhook.model.config import CONFIG_FILES, Config
from webhook.model.errors import UserError
from webhook.model.text import plain
from webhook.repository.tree import Tree, repository_of


def root_of(path: str) -> Path:
    """Return the top of the repository that a path is in, or the path's own folder if it is in none."""
    real = Path(os.path.realpath(path))
    return repository_of(real) or (real if os.path.isdir(real) else real.parent)  # noqa: PTH112 (never raises)


def _first_path(args: Namespace) -> str:
    return next((str(path) for path in args.paths if path != STDIN), ".")


def _candidates(args: Namespace) -> Iterator[Path]:
    """Yield the places where a config may be, best first: from the repository's root down to the first PATH."""
    root, real = root_of(_first_path(args)), Path(os.path.realpath(_first_path(args)))
    for folder in reversed([real, *real.parents]):
        if folder.is_relative_to(root):
            yield from (folder / name for name in CONFIG_FILES)


def _shown(file: Path, args: Namespace) -> str:
    return str(file) if Path(_first_path(args)).is_absolute() else os.path.relpath(file)


def _is_in_the_checkout(path: Path | str, args: Namespace) -> bool:
    real, root = Path(os.path.realpath(path)), root_of(_first_path(args))
    if real.is_relative_to(root):
        return ".git" not in real.relative_to(root).parts
    return any(real.is_relative_to(os.path.realpath(given)) for given in args.paths)


def config_of(args: Namespace) -> Config:
    """Load `--config`, else the repository's own config, else the one that is installed in `--cluster`.

    The file that is found becomes `args.config`, or `args.refused_config` if it is a link out of the checkout.
    """
    args.is_own_config = not args.config
    file = next(filter(os.path.lexists, _candidates(args)), None) if args.is_own_config else None
    if file and _is_in_the_checkout(file, args):
        args.config = _shown(file, args)
    elif file:
        args.refused_config = _shown(file, args)
    config = config_for(args) if args.cluster else load_config(args.config)
    if args.is_own_config and args.config:
        _refuse_paths_outside(config, args)
    return config


def _refuse_paths_outside(config: Config, args: Namespace) -> None:
    """Raise an error if a cluster's path leads out of the checkout.

    A pull request can edit the config, and must not be able to read the CI runner's own files into a report.
    """
    for index, cluster in enumerate(config.clusters):
        for path in cluster.paths:
            if not _is_in_the_checkout(Path(args.config).parent / path, args):
                why = f"{plain(path)} is outside the checkout; if that is meant, name this config with --config"
                raise UserError(f"{args.config}: clusters[{index}].paths: {why}")


def _content_at_base(file: Path, args: Namespace) -> bytes | None:
    """Return what a file held before the change, or None if it did not exist."""
    if args.base_ref is not None:
        from webhook.repository.checkout import content_at_base

        if file.is_relative_to(root := root_of(_first_path(args))):
            return content_at_base(root, args.base_ref, file)
    base = Tree.of(args.base or (), Tree.of(args.paths))
    earlier = base.version_of(str(file))
    return read_bytes(str(earlier), MAX_CONFIG) if earlier and earlier.is_file() and base.may_read(earlier) else None


def config_at_base(args: Namespace) -> tuple[Config, str | None] | None:
    """Return the config that would have been used before the change, and its file. Return None if it is the same."""
    if args.config == STDIN or not (args.base or args.base_ref is not None):
        return None
    named = Path(args.config or ".")
    files = _candidates(args) if args.is_own_config else [Path(os.path.realpath(named.parent), named.name)]
    if args.config and not named.is_file():  # a pipe, which has no history
        return None
    for file in files:
        if (content := _content_at_base(file, args)) is not None:
            name = _shown(file, args)
            is_same_file = args.config and os.path.realpath(file) == os.path.realpath(args.config)
            if is_same_file and content == read_bytes(args.config, MAX_CONFIG):
                return None
            return parse_config(decode_text(content, name), f"{name} at the base"), name
    if not args.config:
        return None
    return config_for(Namespace(**vars(args) | {"config": None})) if args.cluster else Config(), None
