"""Makes a virtual environment with pip, also where Python lacks ensurepip, and fetches uv."""

import glob
import hashlib
import io
import os
import platform
import re
import sys
import sysconfig
import urllib.parse
import urllib.request
import venv
import zipfile

# The last that runs on Python 3.7.
FALLBACK_PIP = "pip-24.0-py3-none-any"


def local_wheels():
    for folder in (os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), sysconfig.get_config_var("WHEEL_PKG_DIR"), "/usr/share/python-wheels"):
        pips = sorted(glob.glob(os.path.join(folder or "/none", "pip-*.whl")))
        if pips:
            return pips[-1:] + sorted(glob.glob(os.path.join(folder, "setuptools-*.whl")))[-1:]
    return []


def download(name, pattern):
    """Returns the wheel whose file name fits, from the first index that has one."""
    for index in (os.environ["PIP_INDEX_URL"] + " " + os.environ["PIP_EXTRA_INDEX_URL"]).split():
        try:
            page = urllib.request.urlopen("%s/%s/" % (index.rstrip("/"), name))
        except OSError:
            continue
        link = re.search(r'href="((?:[^"#]*/)?%s\.whl)(?:#sha256=(\w+))?' % pattern, page.read().decode())
        if link:
            data = urllib.request.urlopen(urllib.parse.urljoin(page.url, link[1])).read()
            if link[2] in (None, hashlib.sha256(data).hexdigest()):
                return io.BytesIO(data)
    sys.exit("error: no index has a usable wheel of %s" % name)


def new_env(folder):
    venv.create(folder, symlinks=True, clear=True)
    # Unpacking takes a tenth of the time that ensurepip does.
    for wheel in local_wheels() or [download("pip", re.escape(FALLBACK_PIP))]:
        zipfile.ZipFile(wheel).extractall(os.path.join(folder, "lib", "python%d.%d" % sys.version_info[:2], "site-packages"))
    for name in ("pip", "pip3"):
        program = os.path.join(folder, "bin", name)
        with open(program, "w") as file:
            file.write('#!%s/bin/python\nimport runpy\nrunpy.run_module("pip", run_name="__main__")\n' % folder)
        os.chmod(program, 0o755)


def get_uv(folder, version):
    """pip would spend seconds on uv's thousands of files. The build for musl runs on any Linux."""
    wheel = zipfile.ZipFile(download("uv", r'uv-%s-[^"#/]*musllinux_\d+_\d+_%s' % (re.escape(version), platform.machine())))
    program = os.path.join(folder, "bin", "uv")
    with open(program, "wb") as file:
        file.write(wheel.read("uv-%s.data/scripts/uv" % version))
    os.chmod(program, 0o755)


{"env": new_env, "uv": get_uv}[sys.argv[1]](*sys.argv[2:])
