# Gathers the settings that RUN instructions are shown, and says what it found.
shared=$1 bundle=$2 cargo=$3
mkdir -p "$shared"

for found in "$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
	if [ -s "$found" ]; then
		cat "$found" >"$bundle"
		echo "ca_certificate = $bundle" >"$shared/wgetrc"
		echo has authorities
		break
	fi
done

if [ -s /.cargo/config.toml ]; then
	mkdir -m 755 "$cargo"
	cat /.cargo/config.toml >"$cargo/config.toml"
	echo has crate mirror
fi
