# A tag such as v0.1.0 publishes binaries. A run started by hand only builds them.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          # These images have glibc 2.28, as RHEL 8 and Debian 10 do. A static musl binary could
          # not load the system's Vulkan driver.
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            container: quay.io/pypa/manylinux_2_28_x86_64
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            container: quay.io/pypa/manylinux_2_28_aarch64
          - target: x86_64-apple-darwin
            runner: macos-15-intel
          - target: aarch64-apple-darwin
            runner: macos-15
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
    env:
      TARGET: ${{ matrix.target }}
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # So that users need no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
      CARGO_PROFILE_RELEASE_STRIP: symbols
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Install rustup
        if: matrix.container
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
            sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"

      - name: Install the workspace's version of Rust
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target "$TARGET" --no-self-update
          echo "RUSTUP_TOOLCHAIN=$rust" >> "$GITHUB_ENV"

      - name: Check the tag against the version
        run: |
          id=$(cargo pkgid --package sedge)
          version=${id##*[#@]}
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has the version $version"
            exit 1
          fi
          echo "NAME=sedge-$version-$TARGET" >> "$GITHUB_ENV"

      - name: Build
        run: cargo install --locked --path crates/sedge --target "$TARGET" --root built

      - name: Check every kernel
        run: built/bin/sedge doctor --device cpu

      - name: Pack
        run: |
          mkdir -p dist "$NAME/completions"
          cp built/bin/* README.md LICENSE-APACHE LICENSE-MIT "$NAME"
          cp -R docs "$NAME"
          for pair in bash:sedge.bash zsh:_sedge fish:sedge.fish powershell:_sedge.ps1; do
            built/bin/sedge completions "${pair%:*}" > "$NAME/completions/${pair#*:}"
          done
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "dist/$NAME.zip" "$NAME"
          else
            tar -czf "dist/$NAME.tar.gz" "$NAME"
          fi

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true

      - name: Attach the archives and their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum sedge-* > SHA256SUMS
          if gh release view "$TAG" > /dev/null 2>&1; then
            gh release upload "$TAG" --clobber sedge-* SHA256SUMS
          else
            gh release create "$TAG" --verify-tag --generate-notes --prerelease="$PRERELEASE" \
              sedge-* SHA256SUMS
          fi
