#!/bin/sh
# Puts llama.cpp's server and a small instruction-tuned model into .tools, for `make test-full`.
set -eu
bin=$PWD/.tools/data/bin dir=$PWD/.tools/local-model
mkdir -p "$bin" "$dir"
if [ ! -x "$bin/llama-server" ] && ! command -v llama-server >/dev/null; then
	command -v micromamba >/dev/null || { echo "put llama.cpp's llama-server on PATH, or install micromamba to get it from conda-forge" >&2; exit 1; }
	micromamba create -q -y -p "$dir/llama" -c conda-forge 'llama.cpp=*=cpu*' >&2
	ln -sf ../../local-model/llama/bin/llama-server "$bin/llama-server"
fi
[ ! -f "$dir/model.gguf" ] || exit 0
python3 -m venv "$dir/python"
"$dir/python/bin/pip" install --quiet gguf==0.19.0 huggingface_hub
"$dir/python/bin/python" scripts/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct "$dir/model.partial"
mv "$dir/model.partial" "$dir/model.gguf"
