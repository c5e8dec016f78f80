#!/bin/sh
# Puts the embeddings of 50,200 WordNet entries in the folder given, for the benchmark. It takes some minutes.
set -eu
folder=$1
source=$(dirname "$0")/../bench/embeddings
[ -e "$folder/embeddings.f32" ] && exit 0

echo "Embedding WordNet with all-MiniLM-L6-v2 from Hugging Face, in $folder"
python3 -m venv "$folder/embedding"
"$folder/embedding/bin/pip" install --quiet --disable-pip-version-check --requirement "$source/requirements.txt"
"$folder/embedding/bin/python" "$source/embed.py" "$folder/embeddings.f32" 50200
