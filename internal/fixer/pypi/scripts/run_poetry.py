"""Runs Poetry on the operator's index, for which it has no setting that leaves a lockfile's addresses alone.

LIMITS, while resolving, maps names to the versions that they may take, and forbids builds.
"""

import json
import os
import sys

from poetry.console.application import main
from poetry.core.constraints.version import parse_constraint
from poetry.inspection import info
from poetry.repositories import pypi_repository
from poetry.repositories.legacy_repository import LegacyRepository
from poetry.repositories.repository import Repository


def without_source(package):
    package._source_type = package._source_url = package._source_reference = None
    return package


class Mirror(LegacyRepository):
    def __init__(self, *_, config=None, **__):
        super().__init__("PyPI", os.environ["PIP_INDEX_URL"], config=config)

    def find_packages(self, dependency):
        return [without_source(package) for package in super().find_packages(dependency)]

    def package(self, *args, **named):
        return without_source(super().package(*args, **named))


def hold_to(limits):
    find_all = Repository.find_packages

    def find_allowed(self, dependency):
        allowed = parse_constraint(limits.get(dependency.name, "*"))
        return [package for package in find_all(self, dependency) if allowed.allows(package.version)]

    def refuse_to_build(path):
        raise info.PackageInfoError(path, "Only its build script knows what it needs, and none is run while resolving.")

    Repository.find_packages = find_allowed
    info.get_pep517_metadata = refuse_to_build


pypi_repository.PyPiRepository = Mirror
if "LIMITS" in os.environ:
    hold_to(json.loads(os.environ["LIMITS"]))
sys.exit(main())
