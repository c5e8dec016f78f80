#!/bin/sh
# install.sh BUILT PREFIX [ROOT]: copies what was built to PREFIX, or to that folder under ROOT for a package.
set -eu
built=$1
case $2 in
/*) prefix=$2 ;;
\~/*) prefix=$HOME/${2#\~/} ;;
*) prefix=$PWD/$2 ;;
esac
to=${3:-}$prefix

install -d "$to/bin" "$to/lib/mercator" "$to/share/mercator" "$to/share/doc/mercator/docs"
install -m 755 "$built/mercator" "$to/bin"
# `install` makes new files, so a running server keeps the libraries that it has loaded.
for module in rx_indexer rx_index_store rx_query rx_rule rx_graphdb rx_ft; do
    install -m 755 "$built/lib$module.so" "$to/lib/mercator"
done
install -m 644 README.md CHANGELOG.md LICENSE "$to/share/doc/mercator"
install -m 644 docs/* "$to/share/doc/mercator/docs"
for file in $(cd examples && find . -name node_modules -prune -o -type f -print); do
    install -D -m 644 "examples/$file" "$to/share/doc/mercator/examples/$file"
done
libraries=$(printf '%s' "$prefix/lib/mercator" | sed 's/["\\]/\\&/g; s/[\\&|]/\\&/g')
sed "s|@LIBRARIES@|$libraries|" packaging/mercator.conf >"$to/share/mercator/mercator.conf"
chmod 644 "$to/share/mercator/mercator.conf"
[ -n "${3:-}" ] || echo "Installed $prefix/bin/mercator. For your own server: include \"$prefix/share/mercator/mercator.conf\""
