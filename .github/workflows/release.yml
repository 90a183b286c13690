# Builds a wheel and an archive for each system, and tries each wheel. For a tag, it attaches them to a draft release.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own kind of machine, so that it can be run there.
        include:
          - {target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, image: "quay.io/pypa/manylinux_2_28_x86_64"}
          - {target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, image: "quay.io/pypa/manylinux_2_28_aarch64"}
          - {target: x86_64-apple-darwin, runner: macos-15-intel}
          - {target: aarch64-apple-darwin, runner: macos-15}
          - {target: x86_64-pc-windows-msvc, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      # The scenarios are built into the binary, and must not get Windows's line ends.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      # The shim of the rig's clock calls `statx`, which came with glibc 2.28. It is embedded in the binary, where
      # maturin's audit cannot see it, so an older manylinux would pass the audit and then fail to load it.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          container: ${{ matrix.image }}
          args: --release --strip --out wheels
      - name: Test the wheel
        run: |
          python -m pip install wheels/*.whl paho-mqtt pytest
          python -m pytest
      - name: Test the rig's clock on the oldest glibc that the wheel claims
        if: matrix.image
        env:
          IMAGE: ${{ matrix.image }}
        run: |
          docker run --rm --volume "$PWD:/project:ro" --workdir /project "$IMAGE" sh -c '
            python3.12 -m venv /tmp/venv &&
            /tmp/venv/bin/pip install wheels/*.whl paho-mqtt pytest &&
            /tmp/venv/bin/pytest -p no:cacheprovider -k rigs_clock'
      - name: Pack the wheel's own binary
        run: |
          mkdir dist "mqrig-$TARGET"
          cp wheels/*.whl dist
          python -m zipfile --extract wheels/*.whl unpacked
          cp unpacked/*.data/scripts/mqrig* README.md LICENSE-* "mqrig-$TARGET"
          chmod +x "mqrig-$TARGET"/mqrig*
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "dist/mqrig-$TARGET.zip" "mqrig-$TARGET"
          else
            tar -czf "dist/mqrig-$TARGET.tar.gz" "mqrig-$TARGET"
          fi
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.target }}", path: dist, if-no-files-found: error}

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: PyO3/maturin-action@v1
        with: {command: sdist, args: --out dist}
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test -f "dist/mqrig-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with: {name: source, path: dist, if-no-files-found: error}

  draft:
    if: github.ref_type == 'tag'
    needs: [build, source]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: {path: dist, merge-multiple: true}
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum mqrig-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
