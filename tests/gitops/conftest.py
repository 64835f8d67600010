import pytest

from tests.harness.warden import reported, write_manifests, write_state


@pytest.fixture
def check(tmp_path):
    def run(*manifests, base=None, state=None, flags=()):
        args = [write_manifests(tmp_path / "new.yaml", *manifests).name, *flags]
        if base is not None:
            args += ["--base", write_manifests(tmp_path / "old.yaml", *base).name]
        if state is not None:
            args += ["--state", write_state(tmp_path / "state.json", *state)]
        return reported("check", *args, cwd=tmp_path)

    return run
