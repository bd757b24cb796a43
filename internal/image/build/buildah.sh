# Sets buildah up in a fresh sandbox, and says what it found.
buildah=$1 registry=$2
mkdir -p /var/tmp /run/helpers "$HOME/.config/containers"

# The host has checked every digest, and no other registry can be reached.
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$HOME/.config/containers/policy.json"
printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$registry" >"$CONTAINERS_REGISTRIES_CONF"

# buildah insists on finding this program, and never runs it for the host's network.
ln -s /bin/false /run/helpers/netavark
cat >"$CONTAINERS_CONF" <<END
[containers]
default_capabilities = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"]
[network]
network_backend = "netavark"
network_config_dir = "/run/networks"
[engine]
helper_binaries_dir = ["/run/helpers"]
END

use_storage() {
	printf '[storage]\ndriver = "%s"\ngraphroot = "/var/%s"\nrunroot = "/run/%s"\n' "$1" "$1" "$1" >"$CONTAINERS_STORAGE_CONF"
}
use_storage overlay
"$buildah" --version
if "$buildah" images >/dev/null 2>&1; then
	echo has overlay
else
	use_storage vfs
fi
