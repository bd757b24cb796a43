# Sets buildah up in a fresh sandbox, and says what it found.
buildah=$1 shared=$2 bundle=$3 registry=$4
mkdir -p /var/tmp /run/helpers "$HOME/.config/containers" "$shared"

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

for found in "$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
	if [ -s "$found" ]; then
		cat "$found" >"$bundle"
		echo "ca_certificate = $bundle" >"$shared/wgetrc"
		echo has authorities
		break
	fi
done

if [ -s /.cargo/config.toml ]; then
	mkdir /var/cargo
	cat /.cargo/config.toml >/var/cargo/config.toml
	echo has crate mirror
fi
