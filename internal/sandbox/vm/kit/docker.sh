# Becomes the Docker daemon of a virtual machine. Descriptor 3 is its socket.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
busybox=/.caulk/busybox

$busybox mkdir -p "$SCRATCH/docker" /dev/pts /dev/shm
$busybox mount -t devpts devpts /dev/pts
$busybox mount -t tmpfs tmpfs /etc/docker
# With the sandbox's files at the same paths, `docker run -v "$PWD:/src"` works.
for dir in /work /home/caulk /tmp /cache; do
	[ ! -d "$SANDBOX$dir" ] || $busybox mount --bind "$SANDBOX$dir" "$dir"
done

# The daemon would give a containerd of its own only a few seconds to start.
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' >/run/containerd.toml
containerd --config /run/containerd.toml --root "$SCRATCH/containerd" --log-level error 3<&- &
until [ -S /run/containerd/containerd.sock ]; do
	kill -0 $!
	$busybox sleep 0.2
done

# Nothing leaves the machine but through the guest, so there is nothing to filter or translate.
export LISTEN_FDS=1 LISTEN_PID=$$
exec dockerd --host fd:// --containerd /run/containerd/containerd.sock --data-root "$SCRATCH/docker" --log-level warn --cgroup-parent /sandbox/containers \
	--exec-opt native.cgroupdriver=cgroupfs --iptables=false --ip6tables=false --ip-masq=false --dns "$GATEWAY" --host-gateway-ip "$GATEWAY"
