# Read by the shell that follows a tutorial. It moves into a scratch folder that looks like a checkout after
# ./quickstart, and which a tutorial may change. $SOURCE and $BUILD are the real trees, and $NVCC is nvcc, if any.

unset MAKEFLAGS MAKELEVEL MFLAGS
CHECKOUT=$PWD/checkout
export SOURCE BUILD CHECKOUT
rm -rf "$CHECKOUT" && mkdir -p "$CHECKOUT/build" && cd "$CHECKOUT" || exit
cp -R "$SOURCE/src" "$SOURCE/include" "$SOURCE/xml" "$SOURCE/examples" "$SOURCE/build-tools" . && chmod -R u+w . || exit
ln -s "$BUILD/heddle" "$BUILD/.libs" "$BUILD/programs" build || exit
printf 'all heddle:\n\t@$(MAKE) -s -j%s -C "$(BUILD)" -f Makefile -f "$(SOURCE)/tests/docs/rebuild.mk" rebuild\n' \
    "$(nproc)" >build/Makefile
PATH=$CHECKOUT/build:${NVCC:+$(dirname "$NVCC"):}$PATH

# Applies one of the page's diffs, and notes its files for rebuild.mk.
apply_diff() {
    sed -n 's|^+++ b/||p' "$1" >>"$CHECKOUT/build/patched"
    patch --directory="$CHECKOUT" --strip=1 --silent --force --fuzz=0 --no-backup-if-mismatch <"$1"
}

# Stands for "make install", for a tutorial that builds with pkg-config.
install_libraries() {
    make -C "$BUILD" install-libLTLIBRARIES install-pkgincludeHEADERS install-pkgconfigDATA install-dist_pkgdataDATA \
        install-dist_defaultsDATA prefix="$CHECKOUT/usr" DESTDIR= >/dev/null || exit
    export PKG_CONFIG_PATH="$CHECKOUT/usr/lib/pkgconfig"
    sed -i "s|^prefix=.*|prefix=$CHECKOUT/usr|" "$PKG_CONFIG_PATH"/*.pc
}
