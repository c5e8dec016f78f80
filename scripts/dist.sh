#!/bin/sh
# dist.sh BUILT FOLDER: makes a tarball in the folder, and where there is dpkg-deb, a Debian package.
set -eu
umask 022
built=$1
out=$2
version=$("$built/mercator" --version | cut -d ' ' -f 2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

name=mercator-$version-linux-$(uname -m)
scripts/install.sh "$built" /usr/local "$work/tar"
mv "$work/tar/usr/local" "$work/$name"
tar -czf "$out/$name.tar.gz" --owner 0 --group 0 -C "$work" "$name"
echo "$out/$name.tar.gz"

if ! command -v dpkg-deb >/dev/null; then
    echo "There is no dpkg-deb, and so no Debian package." >&2
    exit 0
fi
root=$work/deb
architecture=$(dpkg --print-architecture)
scripts/install.sh "$built" /usr "$root"
mkdir -p "$root/DEBIAN" "$root/etc"
mv "$root/usr/share/mercator" "$root/etc/mercator"
mv "$root/usr/share/doc/mercator/LICENSE" "$root/usr/share/doc/mercator/copyright"
echo /etc/mercator/mercator.conf >"$root/DEBIAN/conffiles"
libc=$(objdump -p "$root/usr/bin/mercator" "$root"/usr/lib/mercator/* | sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@LIBC@/$libc/; s/@SIZE@/$(du -sk "$root" | cut -f 1)/" \
    packaging/control >"$root/DEBIAN/control"
dpkg-deb --root-owner-group --build "$root" "$out/mercator_${version}_$architecture.deb" >/dev/null
echo "$out/mercator_${version}_$architecture.deb"
