#!/busybox sh
# The first thing that a machine runs: it finds the disks, and hands over to caulk.
set -e
/busybox mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do
	[ ! -f "$module" ] || /busybox insmod "$module"
done
/busybox mount -r -t ext4 /dev/vda /system
/busybox mount -r -t ext4 /dev/vdb /system/.caulk/program
/busybox mount --move /dev /system/dev
exec /busybox switch_root /system /.caulk/program/caulk __vm
