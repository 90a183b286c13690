"""Builds the native programs that mqrig is measured against, each once, under target/peers."""

import subprocess
from pathlib import Path

from measure import HERE

FOLDER = HERE.parent / "target" / "peers"
FIRST_RELEASE = "3ce0f39"


def cargo(*arguments: str | Path) -> None:
    subprocess.run(["cargo", *arguments, "--quiet", "--locked"], check=True)


def peer(name: str) -> Path:
    """One of the programs in benches/peers."""
    manifest = HERE / "peers" / "Cargo.toml"
    cargo("build", "--release", "--example", name, "--manifest-path", manifest, "--target-dir", FOLDER)
    return FOLDER / "release" / "examples" / name


def rtlola() -> Path:
    binary = FOLDER / "bin" / "rtlola-cli"
    if not binary.exists():
        cargo("install", "rtlola-cli@0.1.2", "--root", FOLDER)
    return binary


def first_release() -> Path:
    """mqrig as it was then, from this repository's history."""
    source = FOLDER / FIRST_RELEASE
    binary = source / "target" / "release" / "mqrig"
    if not binary.exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", FIRST_RELEASE], check=True, cwd=HERE.parent, stdout=subprocess.PIPE)
        subprocess.run(["tar", "-x"], check=True, cwd=source, input=archive.stdout)
        cargo("build", "--release", "--manifest-path", source / "Cargo.toml", "--target-dir", source / "target")
    return binary
