# Functions for the commands that resolve and check a Python project. `project` comes first.

scripts=$HOME/.python

# Left to themselves the tools trust their own lists, which lack a company's authority.
system_bundle=/etc/ssl/certs/ca-certificates.crt
if [ -z "${SSL_CERT_FILE:-}" ] && [ -f $system_bundle ]; then
	export SSL_CERT_FILE=$system_bundle REQUESTS_CA_BUNDLE=$system_bundle
fi

# project KEY puts the project's environment, and then that of its tools, on PATH.
project() {
	home=$scripts/$1
	export VIRTUAL_ENV="$home/env" UV_PROJECT_ENVIRONMENT="$home/env" PATH="$home/env/bin:$home/tools/bin:$PATH"
}

# new_env NAME makes an environment with pip. In an image, its own Python stands in for the host's.
new_env() {
	python=$(cat "$home/$1.path" 2>/dev/null || cat "$home/env.path")
	if [ -n "${PYTHON_VERSION:-}" ] || [ ! -x "$python" ]; then python=python3; fi
	"$python" -I "$scripts/bootstrap.py" env "$home/$1"
}

# other_env switches to a fresh environment, for requirements that do not fit into the project's.
other_env() {
	new_env other
	export VIRTUAL_ENV="$home/other" PATH="$home/other/bin:$PATH"
}

# get_uv REQUIREMENT takes the quick way to an exact version. For any at all, it prefers one that is known to work.
get_uv() {
	new_env tools || return
	case $1 in
	uv) version=0.13.15 ;;
	*) version=${1#uv==} ;;
	esac
	"$home/tools/bin/python" -I "$scripts/bootstrap.py" uv "$home/tools" "$version" 2>/dev/null ||
		"$home/tools/bin/pip" install --quiet --only-binary :all: "$1"
}

get_poetry() {
	get_uv uv && uv_like_pip install --quiet --python "$home/tools" --only-binary :all: "$1"
}

# uv_like_pip runs `uv pip` on pip's indexes, whatever the project sets.
uv_like_pip() (
	export UV_INDEX_URL="$PIP_INDEX_URL" UV_INDEX_STRATEGY=unsafe-best-match UV_NO_CONFIG=1
	if [ -n "$PIP_EXTRA_INDEX_URL" ]; then export UV_EXTRA_INDEX_URL="$PIP_EXTRA_INDEX_URL"; fi
	uv pip "$@"
)

poetry() {
	"$home/tools/bin/python" -I "$scripts/run_poetry.py" --no-plugins --no-interaction --no-ansi "$@"
}

# uv_sync installs a lockfile. One that was made on another mirror may change its addresses, and nothing else.
uv_sync() {
	without_addresses >"$home/before.lock"
	if ! uv lock --locked --python "$VIRTUAL_ENV"; then
		cp uv.lock "$home/original.lock"
		uv lock --python "$VIRTUAL_ENV"
		without_addresses | diff "$home/before.lock" - || { echo 'error: uv.lock is out of date; run `uv lock`'; return 1; }
	fi
	uv sync --frozen --inexact --python "$VIRTUAL_ENV" "$@"
	if [ -f "$home/original.lock" ]; then cp "$home/original.lock" uv.lock; fi
}

without_addresses() {
	tr -d '\r' <uv.lock | sed -e '/^sdist = /d; /^wheels = \[$/,/^]$/d; /^revision = /d; s/registry = "[^"]*"//g'
}

# optional lets the project itself stay uninstalled: many an application is no package.
optional() {
	"$@" || echo "The project itself was not installed; its tests may still find it."
}

need_pytest() {
	python3 -c 'import pytest' 2>/dev/null || pip install pytest
}

# installing holds the output back until the end, so that a failure can start with its cause.
installing() {
	exec 3>&1 >"$home/install.log" 2>&1
	trap 'report $? >&3' EXIT
}

report() {
	if [ "$1" != 0 ]; then
		echo "Installing failed on $(python3 -V 2>&1). If these versions need another Python, name it in .python-version, or set \`image\` in caulk.yaml, such as python:3.9; \`packages\` adds system libraries, and \`install\` replaces this step."
		grep -E -i '^[^a-z]*(error|cause|because|failed)|error: | has requirement | requires .*(not installed|is installed)|changed significantly' "$home/install.log" | tail -n 5 || true
		echo
	fi
	cat "$home/install.log"
}
