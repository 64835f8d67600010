name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  publish:
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
      - name: The tag is the version
        run: test "$(.venv/bin/ipwarden --version)" = "ipwarden ${GITHUB_REF_NAME#v}"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Publish the image and the chart
        env:
          REGISTRY: ${{ vars.REGISTRY }} # the host of the repository's packages
        run: |
          image="${REGISTRY:?set the repository variable REGISTRY}/${GITHUB_REPOSITORY,,}"
          version="${GITHUB_REF_NAME#v}"
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$image:$version" --push .
          sed -i "s|^  repository: ipwarden$|  repository: $image|" manifests/chart/values.yaml
          helm package manifests/chart --version "$version" --app-version "$version"
          helm push "ipwarden-$version.tgz" "oci://$image/charts"
      - name: Publish the wheel
        run: |
          .venv/bin/pip wheel --no-deps --wheel-dir dist .
          gh release create "$GITHUB_REF_NAME" dist/*.whl --verify-tag --generate-notes
