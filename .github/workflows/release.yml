# Builds both programs and the wheel for each system. docs/guides/install.md says what has been tried.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-14, windows-2022]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build the programs
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable install --locked --target-dir target --root dist --path .
          cargo +stable install --locked --target-dir target --root dist --path crates/analytics-server
      - name: Build the wheel
        run: |
          pip install maturin
          maturin build --release --locked --manifest-path python/Cargo.toml --out dist
      - name: Try both
        run: |
          dist/bin/tacit study demo
          dist/bin/tacit demo
          pip install dist/*.whl
          python -c "import pandas, tacit; print(tacit.stats(pandas.DataFrame({'x': [1.0, 2.0, 4.0]})))"
      - uses: actions/upload-artifact@v4
        with:
          name: tacit-${{ matrix.system }}
          path: |
            dist/bin
            dist/*.whl
