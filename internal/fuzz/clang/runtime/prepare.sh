# Builds caulk's runtime, and the wrappers that link it in. $1 holds flags for every instrumented compile.
clang=$(command -v clang || find /usr/bin -name 'clang-[0-9]*' | sort -V | tail -n 1)
[ -n "$clang" ] || { echo "clang is not installed" >&2; exit 1; }
for part in guard server driver; do "$clang" -O2 -fPIC -fno-omit-frame-pointer -fno-builtin -c $part.c; done
"$clang" -fsanitize=fuzzer driver.o -o driver
wraps=$(nm guard.o | sed -n 's/.* T __wrap_/,--wrap=/p' | tr -d '\n')
mkdir -p bin "$OUT" "$WORK"
for name in clang clang++; do
	cat >bin/$name <<WRAPPER
#!/bin/sh
links=1 runtime= extra=
for argument; do
	case \$argument in
	-c | -S | -E | -M | -MM | -r | -shared | -fsyntax-only) links= ;;
	-fsanitize=*)
		extra="-g $1"
		case ,\${argument#*=}, in
		*,fuzzer,*) runtime=-Wl,$PWD/guard.o$wraps ;;
		*,fuzzer-no-link,*) runtime=\${runtime:--Wl,$PWD/server.o} ;;
		esac
		;;
	esac
done
exec "${clang%clang*}$name${clang##*clang}" "\$@" \$extra \${links:+\$runtime}
WRAPPER
	chmod +x bin/$name
done
for tool in llvm-symbolizer llvm-cov llvm-profdata; do
	for found in "$(dirname "$(readlink -f "$clang")")/$tool" "$(command -v $tool || true)"; do
		if [ -x "$found" ] && [ ! -e bin/$tool ]; then ln -s "$found" bin/$tool; fi
	done
done
[ -e bin/llvm-symbolizer ] || { echo "llvm-symbolizer is not installed" >&2; exit 1; }
