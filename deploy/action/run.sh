#!/bin/sh
# Builds caulk from the action's own checkout, so the ref that a workflow names is the version that runs.
set -euf
case $CAULK_COMMAND in
scan | fix) ;;
*) echo "the input command is scan or fix" >&2; exit 2 ;;
esac
caulk=$RUNNER_TEMP/caulk
[ -x "$caulk" ] || CGO_ENABLED=0 GOTOOLCHAIN=auto go -C "$GITHUB_ACTION_PATH/../.." build -buildvcs=false -o "$caulk" ./cmd/caulk
# Ubuntu keeps sandboxes from making user namespaces. Only a throw-away runner is changed.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
	sudo sysctl -qew kernel.apparmor_restrict_unprivileged_userns=0
fi
# shellcheck disable=SC2086 # the flags are meant to be split
exec "$caulk" "$CAULK_COMMAND" $CAULK_FLAGS -- "$CAULK_PATH"
