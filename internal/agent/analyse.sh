# Runs the static analyser for the file $1.
file=$1
[ -f "$file" ] || { echo "$file is no file"; exit 2; }
dir=$(dirname -- "$file")
case $file in
*.go) cd -- "$dir" && exec go vet . ;;
*.rs)
	cd -- "$dir" || exit
	cargo clippy --version >/dev/null 2>&1 && exec cargo clippy --quiet
	exec cargo check --quiet
	;;
*.c | *.h | *.cc | *.cpp | *.cxx | *.hpp)
	clang=$(command -v clang || ls /usr/bin/clang-[0-9]* | sort -V | tail -n 1)
	# The build's own flags are not known, so every directory with a header is searched, after the system's.
	find . -name '*.h' -o -name '*.hpp' | sed 's|/[^/]*$||' | sort -u | head -n 200 | sed 's|.*|-idirafter "&"|' >/tmp/analyse.flags
	case $file in /*) ;; *) file=./$file ;; esac
	"$clang" --analyze -o /dev/null -Xanalyzer -analyzer-output=text -Xanalyzer -analyzer-checker=security,alpha.security.ArrayBoundV2,alpha.unix.cstring @/tmp/analyse.flags "$file" && exit
	echo "If a header is missing, the build may generate it: configure the project with shell, and analyse again."
	exit 1
	;;
esac
echo "there is no analyser for this kind of file; name a Go, C, C++ or Rust one"
exit 2
