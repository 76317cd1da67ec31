"""A purl splits as it was written, whether or not it is valid, since old verdicts rest on that."""

import pytest

from attest.model.third_party import purls


@pytest.mark.parametrize(
    ("purl", "package", "version"),
    [
        ("pkg:npm/left-pad@1.3.0", "pkg:npm/left-pad", "1.3.0"),
        ("pkg:npm/@Scope/Name@1", "pkg:npm/@Scope/Name", "1"),
        ("pkg:npm/%40scope/name", "pkg:npm/%40scope/name", ""),
        ("pkg:pypi/Foo_Bar@1%2Bx", "pkg:pypi/Foo_Bar", "1%2Bx"),
        # The library would alter these.
        ("pkg:PyPI/a@1", "pkg:PyPI/a", "1"),
        ("pkg://maven/a//b@1", "pkg://maven/a//b", "1"),
        ("pkg:golang/a@v1@extra", "pkg:golang/a", "v1@extra"),
        ("pkg:generic/a/@b/c", "pkg:generic/a/@b/c", ""),
        # And it refuses these.
        ("left-pad@1", "left-pad", "1"),
        ("pkg:npm@1", "pkg:npm", "1"),
        ("", "", ""),
    ],
)
def test_package_and_version(purl, package, version):
    assert purls.split_version(purl) == (package, version)


def test_a_pypi_name_is_also_spelled_as_pip_would():
    assert purls.spellings("pkg:pypi/Zope.Interface") == {
        f"{prefix}{name}"
        for prefix in ("pkg:pypi/", "")
        for name in ("Zope.Interface", "zope.interface", "zope-interface")
    }
