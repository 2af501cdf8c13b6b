import shlex

import jax
import pytest
from click.testing import CliRunner


@pytest.fixture(scope="session")
def run():
    """Runs a click command without the compilation cache, and checks its exit status."""

    def run(command, line, *more, status=0):
        name = "jax_persistent_cache_min_compile_time_secs"
        before, arguments = getattr(jax.config, name), [*shlex.split(line), *map(str, more)]
        runner = CliRunner(env={"JAX_COMPILATION_CACHE_DIR": ""})
        result = runner.invoke(command, arguments, catch_exceptions=False)
        jax.config.update(name, before)
        assert result.exit_code == status, result.output
        return result

    return run
