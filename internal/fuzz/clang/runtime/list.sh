# Lists the instrumented programs in $OUT as "KIND <tab> NAME <tab> SOURCE", and copies their seeds and settings to $1.
cd "$OUT"
mkdir -p "$1"
for name in *; do
	case $name in
	*_seed_corpus | *_seed_corpus.zip | *.dict | *.options) cp -RL "./$name" "$1/" || true ;;
	*.so | *.so.* | llvm-symbolizer) ;;
	*)
		[ -f "$name" ] && [ -x "$name" ] && [ "$(head -c 4 "./$name" | tail -c 3)" = ELF ] || continue
		if grep -qa 'ERROR: libFuzzer: deadly signal' "./$name"; then
			address=$(nm "./$name" 2>/dev/null | sed -n 's/ T LLVMFuzzerTestOneInput$//p')
			printf 'fuzzer\t%s\t%s\n' "$name" "$(llvm-symbolizer --obj="./$name" "0x${address:-0}" | sed -n 's/:[0-9]*:[0-9]*$//p' | tail -n 1)"
		elif grep -qaE '__[amt]san_init|__ubsan_handle' "./$name"; then
			printf 'program\t%s\t\n' "$name"
		fi
		;;
	esac
done
