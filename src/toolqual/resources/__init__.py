"""Data files of the package. In the source tree, all but `starter` are symlinks to the top-level directories."""

from pathlib import Path

COMPONENTS, POLYAXONFILES, PRESETS, MANIFESTS, STARTER = (
    (Path(__file__).parent / name).resolve()
    for name in ("components", "polyaxonfiles", "presets", "manifests", "starter")
)
