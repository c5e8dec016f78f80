#!/bin/sh
# Builds the Redis or Valkey source in $1 with AddressSanitizer, in the folder $2, and prints the path of its server.
# The modules allocate through the server, so the sanitizer knows their memory as well as its own.
set -eu
source=$1 folder=$2
[ -f "$source/src/module.c" ] || { echo "$source is not the source of Redis or Valkey" >&2; exit 2; }
mkdir -p "$folder"
cp -Rpu "$source/." "$folder"
name=$([ -f "$folder/valkey.conf" ] && echo valkey-server || echo redis-server)
make -C "$folder/src" -j "$(nproc)" SANITIZER=address BUILD_TLS=yes "$name" >&2
realpath "$folder/src/$name"
