#!/bin/sh
# examples.sh BUILT FOLDER: lints the examples in the folder, and runs each twice against a server of its own.
set -eu
mercator=$(cd "$1" && pwd)/mercator
mkdir -p "$2"
cp -R examples/. bench/embeddings tests/clients "$2"
cd "$2"

[ -x venv/bin/pip ] || python3 -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check -r redis-py/requirements.txt ruff==0.17.8 mypy==2.5.0
venv/bin/ruff check redis-py embeddings clients
venv/bin/ruff format --check redis-py embeddings clients
venv/bin/mypy --strict redis-py
# The libraries of these scripts are too large to install for a check.
venv/bin/mypy --strict --ignore-missing-imports embeddings clients
(cd node-redis && npm install --silent --no-audit --no-fund && npm run --silent lint)

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
data=$(mktemp -d)
"$mercator" serve --port "$port" --dir "$data" >server.log 2>&1 &
server=$!
trap 'kill "$server"; wait "$server"; rm -rf "$data"' EXIT
until "$mercator" check --url "redis://127.0.0.1:$port" >/dev/null 2>&1; do
    kill -0 "$server"
    sleep 0.1
done

for _ in first again; do
    MERCATOR_URL=redis://127.0.0.1:$port/1 venv/bin/python redis-py/shop.py | diff output.txt -
    MERCATOR_URL=redis://127.0.0.1:$port/2 node node-redis/shop.mjs | diff output.txt -
done
echo "Both examples print what they should."
