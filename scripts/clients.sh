#!/bin/sh
# Fetches the test suites of redis-py, redis-om and RedisVL into a folder, and runs them on RediSearch and on the modules.
# Usage: clients.sh LIBRARIES FOLDER [SUITE]... [--at-least N]
set -eu
scripts=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$2"
folder=$(cd "$2" && pwd)
"$scripts/redis-stack.sh" "$folder"
# The suites choose their tests by the server's version, and this is the one that RediSearch 2.10 belongs to.
[ -x "$folder/redis/bin/redis-server" ] ||
    micromamba create --yes --quiet --prefix "$folder/redis" --channel conda-forge redis-server=7.4

if [ ! -e "$folder/installed" ]; then
    python3 -m venv "$folder/venv"
    for package in redis==8.2.1 redis-om==1.2.0 redisvl==0.30.0; do
        "$folder/venv/bin/pip" download --quiet --no-deps --no-binary "${package%==*}" --dest "$folder" "$package"
    done
    for archive in "$folder"/*.tar.gz; do tar -xf "$archive" -C "$folder"; done
    "$folder/venv/bin/pip" install --quiet redis==8.2.1 redis-om==1.2.0 redisvl==0.30.0 pytest pytest-asyncio pytest-timeout \
        pybreaker redis-entraid aiohttp xxhash opentelemetry-sdk email-validator filelock
    touch "$folder/installed"
fi
libraries=$1
shift 2
"$folder/venv/bin/python" "$scripts/../tests/clients/suites.py" "$libraries" "$folder" "$@"
